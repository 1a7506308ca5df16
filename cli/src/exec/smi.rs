//! The `nvidia-smi` that a program finds under `ptxaot exec`: the queries by which builds choose an architecture.

use crate::failure::{Failure, Result};
use crate::files;
use ptxaot_driver::management::{self, CUDA_VERSION, DRIVER_VERSION, NAME, PCI_BUS_ID};

/// Describes ptxaot's device, as NVIDIA's tool describes a GPU
#[derive(clap::Args)]
pub struct Smi {
    /// List the device
    #[arg(short = 'L', long)]
    list_gpus: bool,
    /// Print these fields, such as name,compute_cap,memory.total
    #[arg(long, value_delimiter = ',', value_name = "FIELD", conflicts_with = "list_gpus")]
    query_gpu: Vec<String>,
    /// How to print the fields
    #[arg(long, value_delimiter = ',')]
    format: Vec<Format>,
    /// The device
    #[arg(short, long, value_parser = ["0"])]
    id: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Csv,
    Noheader,
    Nounits,
}

impl Smi {
    pub fn execute(self) -> Result<()> {
        let mut text = String::new();
        if self.query_gpu.is_empty() {
            if !self.list_gpus {
                let (major, minor) = (CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10);
                text +=
                    &format!("ptxaot    Driver Version: {DRIVER_VERSION}    CUDA Version: {major}.{minor}\n");
            }
            text += &format!("GPU 0: {NAME} (UUID: {})\n", management::uuid());
        } else {
            let (mut headings, mut values) = (Vec::new(), Vec::new());
            for name in self.query_gpu.iter().map(|name| name.trim()) {
                let (value, unit) = field(name)?;
                headings.push(unit.map_or(name.to_owned(), |unit| format!("{name} [{unit}]")));
                let unit = unit.filter(|_| !self.format.contains(&Format::Nounits));
                values.push(unit.map_or(value.clone(), |unit| format!("{value} {unit}")));
            }
            if !self.format.contains(&Format::Noheader) {
                text += &(headings.join(", ") + "\n");
            }
            text += &(values.join(", ") + "\n");
        }
        files::write("-", text.as_bytes())
    }
}

/// The value, and its unit.
fn field(name: &str) -> Result<(String, Option<&'static str>)> {
    let [total, free, used] = management::memory().map(|bytes| ((bytes >> 20).to_string(), Some("MiB")));
    let value = match name {
        "memory.total" => return Ok(total),
        "memory.free" => return Ok(free),
        "memory.used" => return Ok(used),
        "name" | "gpu_name" => NAME.to_owned(),
        "compute_cap" => management::capability().map_err(Failure::invalid)?.to_string(),
        "count" => "1".to_owned(),
        "index" => "0".to_owned(),
        "uuid" | "gpu_uuid" => management::uuid(),
        "pci.bus_id" | "gpu_bus_id" => PCI_BUS_ID.to_owned(),
        "driver_version" => DRIVER_VERSION.to_owned(),
        // What a GPU has and this device lacks, such as a fan.
        _ if name.contains('.') => "[N/A]".to_owned(),
        _ => return Err(Failure::usage(format_args!("ptxaot's device has no field `{name}`"))),
    };
    Ok((value, None))
}
