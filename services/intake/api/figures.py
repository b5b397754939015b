"""The monitor's figures. They are read on request, so intake never waits for a monitor."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from pageline.api.figures import Figures
from pageline.jobs.minutes import KEPT_MINUTES
from pageline.jobs.model import now
from pageline.services.intake.api.context import Service, operator_only
from pageline.stream.board import Board

router = APIRouter(prefix="/v1/operator", tags=["operators"], dependencies=[Depends(operator_only)])


async def _board(request: Request, service: Service) -> Board:
    if not hasattr(request.app.state, "board"):
        request.app.state.board = Board(service.runtime.settings)
    board: Board = request.app.state.board
    return board


@router.get("/figures")
async def show_figures(
    service: Service,
    board: Annotated[Board, Depends(_board)],
    minutes: Annotated[int, Query(ge=0, le=KEPT_MINUTES)] = 60,
) -> Figures:
    """Throughput, stage times, rejections and the freshness budget, with a series by minute."""
    async with service.runtime.cluster.reader() as reader:
        await board.read_on(reader)
    return board.figures(now(), minutes)
