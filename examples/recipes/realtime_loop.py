"""Make ten decisions a second, to move a paddle in a game.

Each call has a deadline within its tick. If the answer is late, the paddle stays still and the game goes on.
"""

import asyncio
import time
from enum import IntEnum

from typesafe_jev import AsyncJevClient, Choice, JevError, RetryPolicy

TICK = 0.1  # In seconds.


class Move(IntEnum):
    LEFT = -1
    STAY = 0
    RIGHT = 1


QUESTIONS = {"move": Choice("Which way should the paddle move to get under the ball?", Move)}


async def decide(jev: AsyncJevClient, ball: int, paddle: int) -> Move | None:
    """The next move, or None if Jev did not answer in time."""
    # The code compares the two positions, and Jev is told only the result.
    if ball < paddle:
        side = "to the left"
    elif ball > paddle:
        side = "to the right"
    else:
        side = "straight above"

    try:
        response = await jev.ask({"ball": side}, QUESTIONS, timeout=TICK * 0.9)
    except JevError as error:
        if error.fatal:  # An error such as a wrong key would fail every call, so it must not be hidden.
            raise
        return None
    return response.answers["move"].choice


async def play(ticks: int = 20) -> None:
    paddle = 0
    missed = 0
    async with AsyncJevClient(retry=RetryPolicy(max_retries=0)) as jev:  # A retry would come too late.
        start = time.monotonic()
        for tick in range(1, ticks + 1):
            ball = 4 if tick <= ticks // 2 else -2  # The ball jumps to the other side half way through.
            move = await decide(jev, ball, paddle)
            if move is None:
                missed += 1
                move = Move.STAY
            paddle += move

            end_of_tick = start + tick * TICK
            await asyncio.sleep(end_of_tick - time.monotonic())
    print(f"{ticks} ticks, {missed} with the default move. The paddle ended at {paddle}.")


if __name__ == "__main__":
    asyncio.run(play())
