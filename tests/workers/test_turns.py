import asyncio
import random

import pytest

from pageline.workers.turns import Claim, Turns


@pytest.mark.parametrize("seed", range(20))
async def test_every_call_runs_within_the_workers_and_the_budget(seed):
    chance, turns, running, begun = random.Random(seed), Turns(2, 1, 100), [], []

    async def call(number, claim):
        async with turns.take(claim) as reserved:
            running.append((claim, reserved))
            begun.append((number, claim))
            assert claim.urgent or not reserved
            assert sum(one for _, one in running) <= 1
            assert sum(not one for _, one in running) <= 2
            assert len(running) == 1 or sum(one.memory_bytes for one, _ in running) <= 100
            for _ in range(chance.randrange(5)):
                await asyncio.sleep(0)
            running.remove((claim, reserved))

    claims = [Claim(chance.random() < 0.5, chance.choice([1, 30, 60, 150])) for _ in range(50)]
    async with asyncio.timeout(30):
        await asyncio.gather(*(call(*numbered) for numbered in enumerate(claims)))

    batch = [number for number, claim in begun if not claim.urgent]
    assert batch == sorted(batch)
