"""Hopcroft's minimisation of a DFA."""

from collections import defaultdict


def equivalent_states(rows: list[list[int]], accepting: list[bool]) -> list[int]:
    """Number the states so that two share a number if no text tells them apart. State 0 keeps 0."""
    arrivals: list[list[tuple[int, int]]] = [[] for _ in rows]
    for state, row in enumerate(rows):
        for symbol, target in enumerate(row):
            arrivals[target].append((symbol, state))
    block_of = [int(accepts) for accepts in accepting]
    blocks = [{state for state, block in enumerate(block_of) if block == n} for n in (0, 1)]
    splitters = [1]
    while splitters:
        sources: defaultdict[int, list[int]] = defaultdict(list)
        for target in blocks[splitters.pop()]:
            for symbol, state in arrivals[target]:
                sources[symbol].append(state)
        for states in sources.values():
            splitters += _split(blocks, block_of, states)
    numbers: dict[int, int] = {}
    return [numbers.setdefault(block, len(numbers)) for block in block_of]


def _split(blocks: list[set[int]], block_of: list[int], states: list[int]) -> range:
    """Part these states from the others of their blocks. The smaller halves are the new blocks."""
    first_new = len(blocks)
    touched: defaultdict[int, set[int]] = defaultdict(set)
    for state in states:
        touched[block_of[state]].add(state)
    for number, inside in touched.items():
        block = blocks[number]
        if len(inside) < len(block):
            smaller = inside if 2 * len(inside) <= len(block) else block - inside
            block -= smaller
            for state in smaller:
                block_of[state] = len(blocks)
            blocks.append(smaller)
    return range(first_new, len(blocks))
