//! The oldest architecture for the main features.
//!
//! This catches a `.target` that is plainly too old. It is never stricter than NVIDIA's assembler, and
//! leaves out fine points and all that came before sm_53: those run correctly on any target.

/// A rule applies to the opcodes that it names (`*` for all), given one modifier out of each further group.
const INTRODUCED: &[(&str, u32)] = &[
    ("add|sub|mul|fma|neg|abs|set|setp f16x2", 53),
    ("add|sub|mul|fma|neg|abs|setp f16", 53),
    ("atom|red f16x2|f64|cta|gpu|sys", 60),
    ("dp2a|dp4a", 61),
    ("ld|st|atom|red relaxed|acquire|release|acq_rel|b128", 70),
    ("atom|red f16|b16", 70),
    ("fence|match|nanosleep|szext|bmsk|wmma|mma", 70),
    ("cvt pack", 72),
    ("tanh|ldmatrix|movmatrix", 75),
    ("ex2 f16|f16x2", 75),
    ("cvt pack u4|s4|u2|s2", 75),
    ("clmad|redux|mbarrier|cp|createpolicy|applypriority|discard", 80),
    ("* bf16|bf16x2|tf32|L2::cache_hint|L2::256B", 80),
    ("min|max f16|f16x2|NaN", 80),
    ("cvt|fma relu", 80),
    ("cvt f32 f16x2", 80),
    ("min|max xorsign", 86),
    ("cvt e4m3x2|e5m2x2", 89),
    ("elect|griddepcontrol|setmaxnreg|stmatrix|wgmma|mapa|getctarank|tensormap", 90),
    ("cp|fma tensor|oob", 90),
    ("* u16x2|s16x2|cluster|shared::cluster", 90),
    ("add|sub|mul|set|setp|tanh|ex2|atom|red bf16|bf16x2", 90),
    ("min|max relu", 90),
    ("atom|red v2|v4|v8|b128", 90),
    ("* f32x2|e2m1x2|e2m3x2|e3m2x2|ue8m0x2|s2f6x2", 100),
    ("clusterlaunchcontrol", 100),
    ("spcompress|spdecompress", 107),
    ("cvt rs", 100),
    ("redux f32", 100),
    ("st bulk", 100),
    ("ldmatrix|stmatrix m16n16|m8n16|m16n8", 100),
];

pub fn least_architecture(opcode: &str, modifiers: &[&str]) -> u32 {
    let applies = |rule: &str| {
        let mut groups = rule.split(' ').map(|group| group.split('|'));
        groups.next().is_some_and(|mut opcodes| opcodes.any(|word| word == opcode || word == "*"))
            && groups.all(|mut group| group.any(|word| modifiers.contains(&word)))
    };
    INTRODUCED.iter().filter(|(rule, _)| applies(rule)).map(|&(_, least)| least).max().unwrap_or(0)
}
