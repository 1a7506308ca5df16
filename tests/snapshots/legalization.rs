//! What legalization replaces under each generator, and with what.

use crate::{Kernel, excerpt, options};
use libtest_mimic::Trial;
use ptxaot_compiler::{Codegen, Form};

/// At least one for each file of `src/legalize`.
const CASES: &[(&str, &str)] = &[
    ("atomics", "atom.global.add.u32 %x, [%data], %i;"),
    ("bits", "popc.b32 %x, %i; st.shared.b32 [%own], %x;"),
    ("conversions", "xor.b32 %x, %i, %n; cvt.rn.f32.u32 %x, %x; st.shared.b32 [%own], %x;"),
    ("scalar_division", "div.s32 %x, 1000, %n; st.shared.b32 [%own], %x;"),
    ("vector_division", "div.u32 %x, %n, %i; st.shared.b32 [%own], %x;"),
    ("half", "cvt.u16.u32 %h, %i; cvt.f32.f16 %x, %h; st.shared.b32 [%own], %x;"),
    ("masked_store", "mad.wide.u32 %d, %i, 4, %data; st.global.b32 [%d], %i;"),
    ("narrow", "dp2a.lo.u32.s32 %x, %i, %n, 0; st.shared.b32 [%own], %x;"),
    ("shifts", "shf.l.wrap.b32 %x, %n, %n, %i; st.shared.b32 [%own], %x;"),
];

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for &(name, source) in CASES {
        let kernel = Kernel(source);
        trials.push(kernel.trial("legal", name, move || {
            let mut text = String::new();
            for codegen in [Codegen::Fastest, Codegen::Cranelift] {
                let options = options(4).codegen(codegen);
                let [vector, legal] = [Form::Vector, Form::Legal].map(|form| kernel.print(form, &options));
                text += &format!("{codegen:?}:\n{}\n", excerpt::changes(&vector, &legal));
            }
            text
        }));
    }
    trials
}
