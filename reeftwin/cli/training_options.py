"""The options that say how to train, which `train` and `tune` both take."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from reeftwin.cli.options import (
    Agents,
    Cage,
    Fish,
    Gripper,
    Reef,
    Species,
    TaskName,
    TrainingTank,
    TrainingTwin,
    switched_on,
)


def _flag(name: str, help: str) -> Any:
    return typer.Option(f"--{name}", help=help)


def _options(
    task: TaskName,
    twin: TrainingTwin = None,
    tank: TrainingTank = None,
    algo: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="ppo, sac, dqn, a2c or bc; for a team also ippo, mappo or ab-mappo. "
            "[default: the task's; sac for a teacher]",
        ),
    ] = None,
    obs: Annotated[
        str | None,
        typer.Option(
            metavar="KIND", help="state, camera, segmentation or classes. [default: the task's]"
        ),
    ] = None,
    agents: Agents = None,
    discrete: Annotated[
        bool | None, typer.Option("--discrete/--continuous", help="Actions. [default: the task's]")
    ] = None,
    dof: Annotated[
        int | None, typer.Option(metavar="3|6", help="With 6, the policy also climbs and tilts.")
    ] = None,
    reef: Reef = False,
    current: Annotated[
        float | None, typer.Option(metavar="M/S", help="The water's mean speed.")
    ] = None,
    gripper: Gripper = False,
    cage: Cage = None,
    species: Species = None,
    fish: Fish = None,
    grab_rule: Annotated[bool, _flag("grab-rule", "Let a fixed rule work the gripper.")] = False,
    actor_attention: Annotated[
        bool, _flag("actor-attention", "Let the actor attend over what it observes.")
    ] = False,
    memory: Annotated[bool, _flag("memory", "Recurrent PPO.")] = False,
    curiosity: Annotated[bool, _flag("curiosity", "Also reward surprises.")] = False,
    curriculum: Annotated[
        bool | None,
        typer.Option(
            "--curriculum/--no-curriculum", help="Begin with mild penalties. [default: the task's]"
        ),
    ] = None,
    demonstrations: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SOURCE", help="First clone `expert`, a run or a folder of runs; repeatable."
        ),
    ] = None,
    recipe: Annotated[
        Path | None,
        typer.Option(
            metavar="RECIPE.toml", help="Options, hyperparameters and the task's settings."
        ),
    ] = None,
) -> dict[str, Any]:
    from reeftwin.policies.recipe import options_over

    settings = switched_on(
        reef=reef, gripper=gripper, cage=cage, species=species, grab_rule=grab_rule
    )
    settings |= {"discrete": discrete, "dof": dof, "current": current}
    given = switched_on(twin=twin, tank=tank, algo=algo, obs=obs, agents=agents, fish=fish)
    given |= switched_on(
        actor_attention=actor_attention,
        memory=memory,
        curiosity=curiosity,
        demonstrations=demonstrations,
    )
    return options_over(task, recipe, settings, curriculum=curriculum, **given)


def with_training_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command those options too. It gets the task, and then them as `train`'s keywords."""
    task, *shared = inspect.signature(_options).parameters.values()
    out, *own = list(inspect.signature(command).parameters.values())[2:]

    @wraps(command)
    def run(**given: Any) -> None:
        options = _options(given["task"], **{each.name: given.pop(each.name) for each in shared})
        command(given.pop("task"), options, **given)

    run.__signature__ = inspect.Signature([task, out, *shared, *own])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in (task, out, *shared, *own)}
    return run
