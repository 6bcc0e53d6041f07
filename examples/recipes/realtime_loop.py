"""Ten decisions a second. Each tick has a deadline, and a late answer costs only the default move."""

import asyncio
import time
from enum import IntEnum

from typesafe_jev import AsyncJevClient, Choice, JevError, RetryPolicy

TICK = 0.1


class Move(IntEnum):
    LEFT = -1
    STAY = 0
    RIGHT = 1


QUESTIONS = {"move": Choice("Which way should the paddle move to get under the ball?", Move)}


async def decide(jev: AsyncJevClient, ball: int, paddle: int) -> Move | None:
    # Code does the arithmetic, and Jev is told its result.
    side = "straight above"
    if ball != paddle:
        side = "to the left" if ball < paddle else "to the right"
    try:
        return (await jev.ask({"ball": side}, QUESTIONS, timeout=TICK * 0.9)).answers["move"].choice
    except JevError as error:
        if error.fatal:
            raise
        return None


async def play(ticks: int = 20) -> None:
    paddle = missed = 0
    async with AsyncJevClient(retry=RetryPolicy(max_retries=0)) as jev:  # A retry would come too late.
        start = time.monotonic()
        for tick in range(1, ticks + 1):
            move = await decide(jev, ball=4 if tick <= ticks // 2 else -2, paddle=paddle)
            missed += move is None
            paddle += Move.STAY if move is None else move
            await asyncio.sleep(start + tick * TICK - time.monotonic())
    print(f"{ticks} ticks, {missed} with the default move. The paddle ended at {paddle}.")


if __name__ == "__main__":
    asyncio.run(play())
