//! The one function that ptxaot's cuBLAS needs beyond NVIDIA's.

use super::arguments::{Text, array};
use super::stream::usable;
use crate::driver::driver;
use crate::error::Result;
use crate::handles::Handle;
use crate::stream::Stream;
use crate::work::routine::Routine;
use crate::work::routine_abi::{Code, Operand};

entry_points!(
    /// The code is the driver's to release, even if this fails.
    #[export(ptxaotLaunchRoutine = 12000)]
    fn launch(
        stream: Handle<Stream>,
        name: Text,
        code: Code,
        operands: *const Operand,
        count: usize,
    ) -> Result {
        let (driver, stream) = (driver()?, usable(stream)?);
        // SAFETY: the caller gives that many.
        let operands = unsafe { array(operands, count) }?;
        driver.launch_routine(&stream, Routine::new(&driver.memory, name.get()?.into(), code, operands)?)
    }
);
