//! The intermediate forms as text.

use super::modules::each_kernel;
use super::remarks::Remarks;
use super::{Pipeline, Settings};
use crate::codegen::Destination;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::lower::Lowered;
use crate::ptx;
use crate::regions::Blocks;
use crate::shapes::TYPICAL_LANES;
use crate::source::Sources;
use crate::target::Machine;
use crate::vectorize;

/// What [`Program::print`](crate::Program::print) shows. Each is for people to read: its text is not stable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Form {
    /// The checked and linked module.
    Checked,
    /// Scalar SSA, for one thread.
    Ssa,
    /// The regions between the points where threads meet.
    Regions,
    /// Those regions, with how each value differs among the lanes of a group.
    Shapes,
    /// The loops over groups of lanes.
    Vector,
    /// Those loops, with only the operations that the CPU has.
    Legal,
    /// Cranelift IR, as with [`Codegen::Cranelift`](super::Codegen::Cranelift).
    Clif,
    /// Machine code.
    Asm,
    /// How each kernel was vectorized.
    Remarks,
}

pub fn print(
    module: &ptx::Module,
    sources: &Sources,
    settings: &Settings,
    form: Form,
) -> Result<String, Diagnostics> {
    if form == Form::Checked {
        return Ok(module.to_string());
    }
    let mut text = String::new();
    for target in &settings.targets {
        if settings.targets.len() > 1 {
            text += &format!("for {}\n", target.cpu_name());
        }
        let mut pipeline = Pipeline::new(module, sources, settings, target, Destination::Object)?;
        if form == Form::Clif {
            pipeline.machine = Machine::cranelift(target);
        }
        text.extend(each_kernel(&module.kernels, settings, |kernel| pipeline.print(kernel, form))?);
    }
    Ok(text)
}

impl Pipeline<'_> {
    fn print(&self, kernel: &ptx::Kernel, form: Form) -> Result<String, Diagnostic> {
        let source = &self.module.functions[kernel.function];
        let Lowered { function, sites, called } = self.scalar_form(kernel)?;
        if form == Form::Ssa {
            return Ok(format!("kernel {}\n{function}\n", source.name));
        }
        let regions = self.region_form(kernel, function, &sites, Blocks::Usual);
        if form == Form::Regions {
            return Ok(format!("kernel {}\n{regions}\n", source.name));
        }
        if form == Form::Shapes {
            let mut text = String::new();
            let lanes = self.settings.max_lanes.min(if self.settings.forces_lanes {
                u32::MAX
            } else {
                TYPICAL_LANES
            });
            for (index, region) in regions.regions.iter().enumerate() {
                text += &format!("kernel {}, region {index}, {lanes} lanes\n", source.name);
                text += &vectorize::with_shapes(region, lanes);
                text.push('\n');
            }
            return Ok(text);
        }
        let row_widths = vectorize::row_widths(kernel, &regions, &self.machine);
        let versions = |region| self.vector_form(region, &sites, &row_widths);
        if form == Form::Remarks {
            let mut remarks = Remarks::new(self.module, source, &sites);
            for &callee in &called {
                remarks.on_call(&self.module.functions[callee]);
            }
            for (index, region) in regions.regions.iter().enumerate() {
                remarks.on_region(index, region, &versions(region)[0]);
            }
            return Ok(remarks.render(self.sources));
        }
        let mut text = String::new();
        for (index, region) in regions.regions.iter().enumerate() {
            for mut version in versions(region) {
                text +=
                    &format!("kernel {}, region {index}, {} lanes\n", source.name, version.function.lanes);
                if form != Form::Vector {
                    self.legal_form(&mut version);
                }
                let request = self.request(&version, region);
                text += &match form {
                    Form::Clif => self.generators.cranelift.clif(request),
                    Form::Asm => {
                        self.generators.assembly(request).map_err(|problem| self.failure(kernel, &problem))?
                    }
                    _ => version.function.to_string(),
                };
                text.push('\n');
            }
        }
        Ok(text)
    }
}
