"""The memory rules written plainly, with sets and loops. A wave is a mapping from lane to address."""

from collections import Counter, defaultdict

from pyanalysis.architectures.memory_model import Rule, Sharing


def bytes_of(wave, width):
    return {address + byte for address in wave.values() for byte in range(width)}


def parts(wave, lanes):
    cut = defaultdict(dict)
    for lane, address in wave.items():
        cut[lane // lanes][lane % lanes] = address
    return cut.values()


def transactions(wave, width, rules, kind):
    """The size of each."""
    sizes = []
    for part in parts(wave, min(rules.lanes, rules.request_bytes // width)):
        if rules.rule == Rule.SEGMENTS:
            size = rules.load_bytes if kind == "load" else rules.store_bytes
            sizes += [size] * len({byte // size for byte in bytes_of(part, width)})
        elif rules.rule == Rule.IN_ORDER:
            starts = {address - lane * width for lane, address in part.items()}
            in_order = width >= 4 and len(starts) == 1 and min(starts) % (16 * width) == 0
            sizes += {4: [64], 8: [128], 16: [128, 128]}[width] if in_order else [32] * len(part)
        else:
            largest = {1: 32, 2: 64}.get(width, 128)
            for segment in {byte // largest for byte in bytes_of(part, width)}:
                used = {byte for byte in bytes_of(part, width) if byte // largest == segment}
                sizes.append(min(size for size in (32, 64, 128) if len({byte // size for byte in used}) == 1))
    return sizes


def bank_cycles(wave, width, banks, kind):
    """For each part that is judged together."""
    sharing = banks.reads if kind == "load" else banks.writes
    piece, row_words = min(width, banks.widest_bytes), banks.count * banks.bank_bytes // 4
    cycles = []
    for shift in range(0, width, piece):
        for part in parts(wave, min(banks.lanes, row_words * 4 // max(piece, 4))):
            words = [
                word for at in part.values() for word in {(at + shift + byte) // 4 for byte in range(piece)}
            ]
            if sharing == Sharing.ONE_WORD:
                cycles.append(_one_broadcast_a_cycle(sorted(words), banks.count))
                continue
            wanted = [(word % banks.count, word // row_words) for word in words]
            wanted = set(wanted) if sharing == Sharing.ALL else wanted
            cycles.append(max(Counter(bank for bank, _ in wanted).values()))
    return cycles


def _one_broadcast_a_cycle(words, count):
    if not words:
        return 0
    chosen = Counter(words).most_common(1)[0][0]
    busy, left = {chosen % count}, []
    for word in words:
        if word != chosen and word % count in busy:
            left.append(word)
        busy.add(word % count)
    return 1 + _one_broadcast_a_cycle(left, count)
