"""Results that Jupyter shows as tables and plots."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reeftwin.core.pages import Section


class Shown:
    def sections(self) -> list[Section]:
        """What a notebook shows of it. Each has its `figure`, and its numbers as a DataFrame."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        from reeftwin.core.pages import sections_html  # Matplotlib is slow to load.

        return sections_html(self.sections())
