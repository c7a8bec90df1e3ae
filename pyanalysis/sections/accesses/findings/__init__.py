"""Findings about a kernel's source lines: how they reach memory, and how they branch."""

from pyanalysis.sections.accesses.findings import aliasing, banks, branches, coalescing, errors

RULES = (
    errors.optimiser_changes_output,
    errors.out_of_bounds,
    errors.write_to_read_only,
    aliasing.possible_aliasing,
    coalescing.uncoalesced_access,
    coalescing.misaligned_access,
    banks.bank_conflict,
    branches.divergent_branch,
)
