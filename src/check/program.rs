//! The module while it is being built, with what the checker knows besides.

use super::Checked;
use super::declaration::{Declared, Shape, Signature};
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::ptx::{
    Contents, Function, FunctionId, Module, Placement, Space, SystemCall, Variable, VariableId,
};
use crate::span::Span;
use crate::syntax::Word;
use cranelift_entity::PrimaryMap;
use ptxaot_runtime::abi::cluster::Demands;

#[derive(Default)]
pub struct Program {
    pub module: Module,
    pub functions: PrimaryMap<FunctionId, FunctionFacts>,
    pub variables: PrimaryMap<VariableId, VariableFacts>,
    pub errors: Vec<Diagnostic>,
    /// How much is used of [`limits::RANGE_BYTES`] and of [`limits::INITIALIZED_BYTES`].
    pub range_bytes: u64,
    pub initialized_bytes: u64,
}

#[derive(Default)]
pub struct FunctionFacts {
    pub signature: Signature,
    pub is_kernel: bool,
    pub is_defined: bool,
    pub system: Option<SystemCall>,
    pub address_taken: bool,
    pub required_block: Option<[u32; 3]>,
    pub max_threads: Option<u32>,
    pub cluster: Demands,
    pub param_size: u32,
    pub architecture: u32,
    pub uses: Uses,
}

/// What a body refers to.
#[derive(Default)]
pub struct Uses {
    pub callees: Vec<FunctionId>,
    /// The kernels whose addresses it takes.
    pub kernels: Vec<FunctionId>,
    pub device_runtime: bool,
    pub shared: Vec<VariableId>,
    pub reserved_shared: bool,
    pub cluster: bool,
    /// The index of each call through a prototype, whose targets are known only after the last body.
    pub open_calls: Vec<(usize, Shape)>,
    /// What is unsupported or undefined: errors only if a selected kernel reaches the body.
    pub faults: Vec<Diagnostic>,
}

impl Uses {
    pub fn callees_and_kernels(&self) -> impl Iterator<Item = &FunctionId> {
        self.callees.iter().chain(&self.kernels)
    }
}

pub struct VariableFacts {
    /// Unlike [`Variable::space`], this is [`Space::Param`] for every `.param` variable.
    pub declared_space: Space,
    pub element_size: u64,
    /// Declared `.extern`, and no file defines it. In `.shared`, that makes it dynamic shared memory.
    pub is_external: bool,
    /// The functions that its initializer names.
    pub functions: Vec<FunctionId>,
    /// For a `.param` that a call uses: whether it holds variadic arguments.
    pub is_variadic: Option<bool>,
}

impl Program {
    pub fn add_function(&mut self, name: Word, facts: FunctionFacts) -> FunctionId {
        self.functions.push(facts);
        self.module.functions.push(Function {
            name: name.text.to_owned(),
            span: name.span,
            ..Function::default()
        })
    }

    /// A `.param` variable starts out in its function's frame.
    pub fn add_variable(
        &mut self,
        name: Word,
        space: Space,
        declared: Declared,
        size: u64,
    ) -> Checked<VariableId> {
        let const_offset = self.module.const_size.next_multiple_of(declared.align.into());
        let limit = match space {
            Space::Global => limits::GLOBAL_BYTES,
            Space::Const => limits::WINDOW_BYTES.saturating_sub(const_offset),
            Space::Param => limits::PARAM_BYTES,
            _ => limits::WINDOW_BYTES,
        };
        if size > limit {
            let message = format!("`{name}` takes {size} bytes, and `{space}` memory has room for {limit}");
            return Err(Diagnostic::invalid(name.span, message));
        }
        let placement = match space {
            Space::Const => {
                self.module.const_size = const_offset + size;
                Placement::Offset(const_offset as u32)
            }
            Space::Shared => Placement::Kernel,
            Space::Local | Space::Param => Placement::Frame,
            Space::Global | Space::Generic => Placement::Loader,
        };
        self.variables.push(VariableFacts {
            declared_space: space,
            element_size: declared.element_size(),
            is_external: false,
            functions: Vec::new(),
            is_variadic: None,
        });
        Ok(self.module.variables.push(Variable {
            name: name.text.to_owned(),
            space: if space == Space::Param { Space::Local } else { space },
            size,
            align: declared.align,
            contents: declared.contents(size),
            placement,
            bytes: Vec::new(),
            relocations: Vec::new(),
            module_scope: false,
            is_managed: declared.is_managed,
            opaque: declared.opaque,
            span: name.span,
        }))
    }

    /// Returns [`Module::function_table`], which now has room for `function`.
    pub fn take_address(&mut self, function: FunctionId) -> VariableId {
        self.functions[function].address_taken = true;
        let table = match self.module.function_table {
            Some(table) => table,
            None => self.add_function_table(self.module.functions[function].span),
        };
        let size = &mut self.module.variables[table].size;
        *size = (*size).max(function.table_offset() + u64::from(FunctionId::ALIGN));
        table
    }

    fn add_function_table(&mut self, span: Span) -> VariableId {
        self.variables.push(VariableFacts {
            declared_space: Space::Global,
            element_size: 1,
            is_external: false,
            functions: Vec::new(),
            is_variadic: None,
        });
        let table = self.module.variables.push(Variable {
            name: "<functions>".to_owned(),
            space: Space::Global,
            size: 0,
            align: FunctionId::ALIGN,
            contents: Contents::Aggregate,
            placement: Placement::Loader,
            bytes: Vec::new(),
            relocations: Vec::new(),
            module_scope: false,
            is_managed: false,
            opaque: None,
            span,
        });
        self.module.function_table = Some(table);
        table
    }

    /// A call copies between variables of one size, so all variadic arguments get the size of the largest.
    pub fn size_variadic_arguments(&mut self) {
        let variadic = || self.variables.iter().filter(|(_, facts)| facts.is_variadic == Some(true));
        let size = variadic().map(|(id, _)| self.module.variables[id].size).max().unwrap_or(0);
        for (id, _) in variadic() {
            self.module.variables[id].size = size;
        }
    }

    /// The error for a use of `variable`, if no file defines it.
    pub fn missing_variable(&self, variable: VariableId, used_at: Span) -> Option<Diagnostic> {
        let Variable { name, space, .. } = &self.module.variables[variable];
        (self.variables[variable].is_external && *space != Space::Shared).then(|| undefined(name, used_at))
    }

    /// The error for a call of `function`, if no file defines it.
    pub fn missing_function(&self, function: FunctionId, used_at: Span) -> Option<Diagnostic> {
        if self.functions[function].is_defined {
            return None;
        }
        let name = &self.module.functions[function].name;
        Some(if is_device_runtime(name) {
            let message = format!("`{name}` of the CUDA device runtime is not supported");
            Diagnostic::unsupported(used_at, message)
        } else if name.starts_with("__nv_") {
            undefined(name, used_at)
                .with_help("it is part of libdevice, which must be linked before PTX is emitted")
        } else {
            undefined(name, used_at)
        })
    }
}

fn is_device_runtime(name: &str) -> bool {
    let rest = name.trim_start_matches('_').strip_prefix("cuda");
    rest.is_some_and(|rest| {
        rest.starts_with(|next: char| next.is_ascii_uppercase()) || rest.starts_with("_syscall")
    })
}

fn undefined(name: &str, used_at: Span) -> Diagnostic {
    Diagnostic::invalid(used_at, format!("`{name}` is declared, but no input defines it"))
        .with_help("add the PTX file that defines it to the inputs")
}
