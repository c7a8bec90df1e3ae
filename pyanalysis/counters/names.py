"""The hardware counters that figures are derived from. Where chips differ, the first that one has is read."""

Names = tuple[str, ...]

_BUSY = ".avg.pct_of_peak_sustained_elapsed"

DRAM_READ: Names = ("dram__bytes_read.sum", "dram__bytes_op_read.sum")
DRAM_WRITTEN: Names = ("dram__bytes_write.sum", "dram__bytes_op_write.sum")
L1_SECTORS: Names = ("l1tex__t_sectors.sum",)
L1_HITS: Names = ("l1tex__t_sectors_lookup_hit.sum",)
PRIVATE_LOAD_SECTORS: Names = ("l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum",)
PRIVATE_STORE_SECTORS: Names = ("l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum",)
IMAGE_SECTORS: Names = ("l1tex__t_sectors_pipe_tex.sum",)
L2_SECTORS: Names = ("lts__t_sectors.sum",)
L2_HIT_PERCENT: Names = (
    "lts__average_t_sector_hit_rate_realtime.pct",
    "LTS.TriageCompute.lts__average_t_sector_hit_rate_realtime.pct",
)
BANK_CONFLICTS: Names = ("l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",)
OCCUPANCY_PERCENT: Names = ("sm__warps_active.avg.pct_of_peak_sustained_active",)
INSTRUCTIONS: Names = ("sm__inst_executed.sum",)
LANE_INSTRUCTIONS: Names = ("sm__thread_inst_executed_pred_on_realtime.sum",)

PIPE_PERCENT: dict[str, Names] = {
    "issue": (f"sm__issue_active{_BUSY}",),
    "integer": (f"sm__pipe_alu_cycles_active{_BUSY}", f"sm__inst_executed_pipe_alu{_BUSY}"),
    "single": (f"sm__pipe_fma_cycles_active{_BUSY}", f"sm__inst_executed_pipe_fma{_BUSY}"),
    "double": (
        f"sm__pipe_fp64_cycles_active{_BUSY}",
        f"TPC.TriageCompute.sm__pipe_fp64_cycles_active_realtime{_BUSY}",
        f"sm__inst_executed_pipe_fp64{_BUSY}",
    ),
    "special": (f"sm__inst_executed_pipe_xu{_BUSY}",),
    "load-store": (f"l1tex__data_pipe_lsu_wavefronts{_BUSY}",),
}

WAVE_CYCLES: Names = ("sm__warps_active.sum",)
STALL_REASONS: dict[str, Names] = {
    "global-memory": ("long_scoreboard", "long_scoreboard_pipe_l1tex"),
    "local-memory": ("short_scoreboard",),
    "barrier": ("barrier",),
    "dependency": ("wait",),
    "busy-arithmetic": ("math_pipe_throttle",),
    "busy-global-memory": ("lg_throttle",),
    "busy-local-memory": ("mio_throttle",),
    "instruction-fetch": ("no_instruction",),
}
"""NVIDIA's names for each of clprof's."""
STALL_CYCLES: dict[str, Names] = {
    reason: tuple(f"smsp__warps_issue_stalled_{name}.sum" for name in names)
    for reason, names in STALL_REASONS.items()
}

BASIC: tuple[Names, ...] = (
    DRAM_READ,
    DRAM_WRITTEN,
    L1_SECTORS,
    L1_HITS,
    IMAGE_SECTORS,
    PRIVATE_LOAD_SECTORS,
    PRIVATE_STORE_SECTORS,
    L2_SECTORS,
    L2_HIT_PERCENT,
    BANK_CONFLICTS,
    OCCUPANCY_PERCENT,
    INSTRUCTIONS,
    PIPE_PERCENT["issue"],
    PIPE_PERCENT["integer"],
    PIPE_PERCENT["load-store"],
)
FULL: tuple[Names, ...] = (
    *BASIC,
    LANE_INSTRUCTIONS,
    WAVE_CYCLES,
    *PIPE_PERCENT.values(),
    *STALL_CYCLES.values(),
)
SETS = {"basic": BASIC, "full": FULL}
IN_SETS = frozenset(name for names in FULL for name in names)
"""Any other counter in a trace was asked for by name."""
