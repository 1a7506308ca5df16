//! What operations cost on each machine.
//!
//! The unit is the throughput of one simple vector instruction, such as an addition. An operation that is
//! spelled out costs as many units as it has instructions. The rest come from the CPU makers' tables for recent
//! cores, rounded. They steer the choice of a region's width, and never change a result.

/// Each cost is for one register's worth of lanes, unless its comment says otherwise.
#[derive(Debug)]
pub struct Costs {
    /// A shift or a rotation by a count for each lane.
    pub per_lane_shift: f32,
    pub rotation: f32,
    /// The low half of a product of 64-bit lanes.
    pub long_product: f32,
    /// The high half of a product of 32-bit lanes, and of 64-bit ones.
    pub high_product: f32,
    pub long_high_product: f32,
    pub integer_division: f32,
    /// A float quotient or square root.
    pub float_division: f32,
    /// What it adds to round in another direction than to nearest, for each register and for each instruction.
    pub directed_rounding: f32,
    pub mode_switch: f32,
    pub population_count: f32,
    /// Counting zeros, or reversing bits.
    pub bit_count: f32,
    /// A conversion that saturates, or is from an unsigned integer.
    pub checked_conversion: f32,
    pub half_to_float: f32,
    pub float_to_half: f32,
    /// A permutation of bytes by constant selectors, and by variable ones.
    pub fixed_permutation: f32,
    pub variable_permutation: f32,
    /// Arithmetic on packed bytes or halves.
    pub packed: f32,
    pub dot_product: f32,
    /// A vector of predicates from a mask of bits.
    pub mask_from_bits: f32,
    /// Moving a scalar to all lanes of a vector, or one lane back, whatever the width.
    pub broadcast: f32,

    /// For each register of an access whose fields are interleaved in memory.
    pub transposition: f32,
    /// For each lane and each 16 bytes of an access that is not contiguous.
    pub lane_access: f32,
    /// For each lane, to move its index to a scalar register.
    pub lane_index: f32,
    /// An access under a mask, where the machine has one.
    pub masked_access: f32,

    /// Loops that diverge are mostly short, so in scalar code one thread's chain from trip to trip overlaps with the
    /// next thread's. This is the share of it that counts against these vectors, as measured.
    pub short_loop_chains: f32,
    /// From this many 32-bit lanes, scalar arithmetic beats a vector comparison of rising numbers with a bound.
    pub lanes_for_scalar_ranges: u32,
}

impl Costs {
    pub const CRANELIFT: Self = Self {
        per_lane_shift: 12.0,
        rotation: 3.0,
        long_product: 7.0,
        high_product: 8.0,
        long_high_product: 8.0,
        integer_division: 30.0,
        float_division: 8.0,
        directed_rounding: 12.0,
        mode_switch: 0.0,
        population_count: 14.0,
        bit_count: 14.0,
        checked_conversion: 6.0,
        half_to_float: 8.0,
        float_to_half: 13.0,
        fixed_permutation: 9.0,
        variable_permutation: 60.0,
        packed: 12.0,
        dot_product: 21.0,
        mask_from_bits: 3.0,
        broadcast: 2.0,
        transposition: 1.5,
        lane_access: 1.3,
        lane_index: 1.5,
        masked_access: f32::INFINITY,
        short_loop_chains: 1.0,
        lanes_for_scalar_ranges: 8,
    };

    pub const AVX2: Self = Self {
        per_lane_shift: 2.0,
        rotation: 3.0,
        long_product: 6.0,
        high_product: 5.0,
        long_high_product: 16.0,
        integer_division: 36.0,
        float_division: 10.0,
        directed_rounding: 0.0,
        mode_switch: 20.0,
        population_count: 8.0,
        bit_count: 14.0,
        checked_conversion: 5.0,
        half_to_float: 3.0,
        float_to_half: 5.0,
        fixed_permutation: 2.0,
        variable_permutation: 12.0,
        packed: 1.0,
        dot_product: 9.0,
        mask_from_bits: 3.0,
        broadcast: 2.0,
        transposition: 2.0,
        lane_access: 1.0,
        lane_index: 0.8,
        masked_access: 4.0,
        short_loop_chains: 0.4,
        lanes_for_scalar_ranges: 16,
    };
}
