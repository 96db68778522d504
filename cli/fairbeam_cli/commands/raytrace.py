"""fairbeam raytrace"""

from pathlib import Path
from typing import Annotated

import typer

from fairbeam.process.outputs import check_output


def raytrace(
    scene: Annotated[
        str, typer.Argument(help="A scene of Sionna RT, such as munich, or a Mitsuba XML file.")
    ],
    out: Annotated[Path, typer.Option(help="The .npz trace to write.")],
    position: Annotated[str | None, typer.Option(help="Of the array: x,y,z in metres.")] = None,
    route: Annotated[
        list[str] | None,
        typer.Option(help='A pass, as points: "x,y x,y ...". It may be repeated.'),
    ] = None,
    random_site: Annotated[
        int | None,
        typer.Option(min=0, metavar="SEED", help="Draw the position and the routes instead."),
    ] = None,
    look_at: Annotated[
        str | None, typer.Option(help="A point x,y,z that the array faces; else the routes' mean.")
    ] = None,
    pairs: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A setting of the array or the tracing."),
    ] = None,
) -> None:
    """Make a beam trace from a Sionna RT scene. It needs the `raytrace` extra."""
    from fairbeam.errors import FairbeamError
    from fairbeam.process.terminal import progress_bar
    from fairbeam.settings import configure, parse_pairs
    from fairbeam_sim.mmwave import raytrace as rt

    if out.suffix.lower() != ".npz":
        raise FairbeamError(f"--out: {out} must end in .npz, by which a trace is recognised")
    settings = configure(rt.RaytraceSettings, parse_pairs(pairs or ()))
    target = rt.parse_point(look_at, "--look-at") if look_at else None
    check_output(out)
    if random_site is None and position and route:
        routes = [rt.route_positions(text, settings) for text in route]
        array_at = rt.parse_point(position, "--position")
    elif random_site is not None and not (position or route):
        array_at, routes = rt.random_site(scene, random_site, settings)
    else:
        raise FairbeamError("give either --position and --route, or --random-site")
    with progress_bar("Tracing") as progress:
        trace = rt.raytrace(scene, array_at, target, routes, settings, progress)
    rt.save(trace, out)
    rows, beams = trace.power_db.shape
    print(f"Wrote {out}: rows {rows:,}, beams {beams}, passes {trace.sequence[-1] + 1}.")
    for note in trace.notes:
        print(f"Note: {note}")
