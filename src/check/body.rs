//! Checks one function: its parameters, its directives, and its statements in order.

use super::Checked;
use super::declaration::{Declared, Storage, variable_names};
use super::decode::Decoder;
use super::header::Header;
use super::initializer::initialize;
use super::link::Unit;
use super::program::{Program, Uses};
use super::scope::{Binding, RegisterName, Scope};
use crate::diagnostic::Diagnostic;
use crate::ptx::*;
use crate::span::Span;
use crate::syntax::{self, Declaration, Declarator, Directive, Labelled, Linkage, Statement, Word};
use cranelift_entity::EntityRef;
use ptxaot_runtime::abi::cluster;
use rustc_hash::FxHashMap;

/// CUDA's limit on the parameters of a kernel.
const MAX_PARAM_SIZE: u64 = 32764;
/// The directives of a function that change nothing here.
const HINTS: &str = ".maxnreg .minnctapersm .maxnctapersm .noreturn .abi_preserve \
    .abi_preserve_control .language .local_maxnreg .minperctamemory";

/// A function while it is being checked.
pub struct Body<'a> {
    pub program: &'a mut Program,
    pub header: &'a Header,
    pub scope: Scope<'a>,
    pub id: FunctionId,
    pub function: Function,
    pub uses: Uses,
    /// The guard and the span of the instruction being checked.
    pub guard: Option<Operand>,
    pub span: Span,
    /// What must follow that instruction, to finish its results.
    pub afterwards: Vec<(Op, Vec<Destination>, Vec<Operand>)>,
    /// The first scalar of each register that has been used.
    registers: FxHashMap<(u32, u64), RegisterId>,
    carry: Option<RegisterId>,
    /// Only there may a `.param` array leave its length open.
    in_device_signature: bool,
}

pub fn check<'s>(
    program: &mut Program,
    decoder: &mut Decoder<'s>,
    header: &Header,
    unit: &Unit<'s>,
    id: FunctionId,
    function: &'s syntax::Function<'s>,
) {
    let mut body = Body {
        function: program.module.functions[id].clone(),
        program,
        header,
        scope: Scope::new(&unit.names),
        id,
        uses: Uses::default(),
        guard: None,
        span: function.name.span,
        afterwards: Vec::new(),
        registers: FxHashMap::default(),
        carry: None,
        in_device_signature: !function.is_kernel,
    };
    if let Some(span) = header.narrow_addresses {
        body.report(Err(super::address::narrow_addressing(span)));
    }
    for directive in &function.directives {
        let outcome = body.directive(directive);
        body.report(outcome);
    }
    if function.is_kernel {
        body.scope.open();
        for declaration in &unit.per_thread {
            body.declaration(declaration);
        }
    }
    body.scope.open();
    body.function.results = function.signature.results.iter().flat_map(|it| body.parameter(it)).collect();
    body.function.params = function.signature.params.iter().flat_map(|it| body.parameter(it)).collect();
    body.in_device_signature = false;
    body.statements(function.body.as_deref().unwrap_or_default(), decoder);
    body.finish();
}

impl<'a> Body<'a> {
    pub fn is_kernel(&self) -> bool {
        self.program.functions[self.id].is_kernel
    }

    /// Adds an instruction, with the guard and the span of the one being checked.
    pub fn emit(&mut self, op: Op, results: Vec<Destination>, sources: Vec<Operand>) {
        self.uses.cluster |=
            sources.iter().any(|source| matches!(source.value, Value::Special(Special::Cluster(_))));
        let Self { guard, span, .. } = *self;
        self.function.body.push(Instruction { guard, op, results, sources, span });
    }

    /// A fresh register for a value that an operand, or an element of one, stands for.
    pub fn temporary(&mut self, ty: Type) -> (Destination, Operand) {
        let name = format!("%temporary.{}", self.function.registers.len());
        let register = self.function.registers.push(Register { name, ty });
        (Destination { ty, register: Some(register) }, Operand { ty, value: Value::Register(register) })
    }

    /// Emits an instruction with one result, and returns that.
    pub fn compute(&mut self, compute: Compute, ty: Type, sources: Vec<Operand>) -> Operand {
        let (result, value) = self.temporary(ty);
        self.emit(Op::Compute(compute), vec![result], sources);
        value
    }

    pub fn carry_flag(&mut self) -> RegisterId {
        let registers = &mut self.function.registers;
        *self
            .carry
            .get_or_insert_with(|| registers.push(Register { name: "CC.CF".to_owned(), ty: Type::Pred }))
    }

    /// Scalar number `piece` of a register. It comes to exist at its first use.
    pub fn register(&mut self, name: &str, register: RegisterName, piece: usize) -> RegisterId {
        let registers = &mut self.function.registers;
        let first = self.registers.entry(register.key).or_insert_with(|| {
            let (first, (ty, count)) = (registers.next_key(), register.declared.pieces());
            for piece in 0..count {
                let name = if count == 1 { name.to_owned() } else { format!("{name}.{piece}") };
                registers.push(Register { name, ty });
            }
            first
        });
        RegisterId::new(first.index() + piece)
    }

    /// A `.param` array of open length, whose size is settled after the last body.
    pub fn variadic_arguments(&mut self, name: Word, declared: Declared) -> Checked<VariableId> {
        let id = self.program.add_variable(name, Space::Param, declared, 1)?;
        self.program.variables[id].is_variadic = Some(true);
        self.function.locals.push(id);
        Ok(id)
    }

    pub fn lookup(&self, name: Word) -> Checked<Binding<'a>> {
        self.scope.find(name)?.ok_or_else(|| self.scope.undeclared(name, self.program.errors.len()))
    }

    fn report(&mut self, outcome: Checked<()>) {
        match outcome {
            Err(error) if error.is_unsupported() => self.uses.faults.push(error),
            Err(error) => self.program.errors.push(error),
            Ok(()) => {}
        }
    }

    fn directive(&mut self, directive: &Directive) -> Checked<()> {
        let name = &directive.name;
        let facts = &mut self.program.functions[self.id];
        match name.text {
            ".reqntid" => facts.required_block = Some(extents(directive)?),
            ".maxntid" => {
                facts.max_threads = Some(extents(directive)?.into_iter().fold(1, u32::saturating_mul))
            }
            ".reqnctapercluster" => facts.cluster.shape = extents(directive)?,
            ".maxclusterrank" => facts.cluster.max_blocks = extents(directive)?[0],
            ".explicitcluster" => facts.cluster.flags |= cluster::EXPLICIT,
            ".blocksareclusters" => facts.cluster.flags |= cluster::COUNTED,
            text if HINTS.split_whitespace().any(|hint| hint == text) => {}
            text => {
                let known = HINTS.split_whitespace().chain([
                    ".reqntid",
                    ".maxntid",
                    ".reqnctapercluster",
                    ".maxclusterrank",
                    ".explicitcluster",
                ]);
                let error =
                    Diagnostic::invalid(name.span, format!("`{name}` is not a directive of a function"));
                return Err(self.header.unknown_word(error.suggesting(text, known)));
            }
        }
        Ok(())
    }

    fn parameter(&mut self, declaration: &'a Declaration<'a>) -> Vec<Parameter> {
        self.declaration(declaration);
        let name = declaration.names[0].name;
        let parameters = self.lookup(name).and_then(|binding| match binding {
            Binding::Variable(variable) | Binding::Reference(variable, _) if self.is_kernel() => {
                self.place_kernel_parameter(variable)
            }
            Binding::Variable(variable) => Ok(vec![Parameter::Memory(variable)]),
            Binding::Register(register) if !self.is_kernel() => {
                let pieces = 0..register.declared.pieces().1 as usize;
                Ok(pieces
                    .map(|piece| Parameter::Register(self.register(name.text, register, piece)))
                    .collect())
            }
            _ => Err(Diagnostic::invalid(name.span, "the parameters of a kernel must be in `.param`")),
        });
        parameters.unwrap_or_else(|error| {
            self.report(Err(error));
            Vec::new()
        })
    }

    /// NVIDIA's layout: each parameter at the next multiple of its alignment, with no padding at the end.
    fn place_kernel_parameter(&mut self, id: VariableId) -> Checked<Vec<Parameter>> {
        let variable = &mut self.program.module.variables[id];
        let size = &mut self.program.functions[self.id].param_size;
        let offset = size.next_multiple_of(variable.align);
        let end = u64::from(offset) + variable.size;
        if end > MAX_PARAM_SIZE {
            let message = format!("the parameters take {end} bytes, and the limit is {MAX_PARAM_SIZE}");
            return Err(Diagnostic::invalid(variable.span, message));
        }
        (variable.space, variable.placement, *size) = (Space::Param, Placement::Offset(offset), end as u32);
        self.function.locals.pop();
        Ok(vec![Parameter::Memory(id)])
    }

    fn declaration(&mut self, declaration: &'a Declaration<'a>) {
        let declared = match declaration.linkage {
            Linkage::Internal => Declared::read(declaration),
            linkage => {
                let message =
                    format!("a variable can be `{}` only outside functions", linkage.to_string().trim_end());
                Err(Diagnostic::invalid(declaration.names[0].name.span, message))
            }
        };
        for declarator in &declaration.names {
            let Declarator { name, range, .. } = *declarator;
            if let Err(error) = declared.clone().and_then(|declared| self.declare(declared, declarator)) {
                let binding = Binding::faulty(error, &mut self.program.errors);
                // This fails only if the name has a meaning already, which then serves.
                _ = self.scope.declare(name.text.into(), range, name.span, binding);
            }
        }
    }

    fn declare(&mut self, declared: Declared, declarator: &'a Declarator<'a>) -> Checked<()> {
        let Declarator { name, range, .. } = *declarator;
        declared.check_reference(declarator, self.is_kernel().then_some(Space::Param))?;
        let binding = match declared.storage {
            Storage::Register => {
                declared.size(declarator)?;
                Binding::Register(RegisterName { declared, key: (name.span.start, 0) })
            }
            Storage::Memory(Space::Param)
                if self.in_device_signature && declared.size(declarator)?.is_none() =>
            {
                Binding::Variable(self.variadic_arguments(name, declared)?)
            }
            Storage::Memory(space) => {
                let size = declared.known_size(declarator)?;
                for text in variable_names(declarator, &mut self.program.range_bytes)? {
                    let id =
                        self.program.add_variable(Word { text: &text, ..name }, space, declared, size)?;
                    if matches!(space, Space::Local | Space::Param) {
                        self.function.locals.push(id);
                    }
                    self.scope.declare(text, None, name.span, Binding::variable(id, declared))?;
                    let outcome = initialize(self.program, &self.scope, id, declared, declarator);
                    self.report(outcome);
                }
                return Ok(());
            }
        };
        self.scope.declare(name.text.into(), range, name.span, binding)
    }

    fn statements<'s: 'a>(&mut self, statements: &'s [Statement<'s>], decoder: &mut Decoder<'s>) {
        let mut labels = labels_by_block(statements).into_iter();
        for (index, statement) in statements.iter().enumerate() {
            match statement {
                Statement::Open => {
                    // The outermost block shares its scope with the parameters.
                    if index > 0 {
                        self.scope.open();
                    }
                    for (name, what) in labels.next().unwrap_or_default() {
                        self.declare_label(name, what);
                    }
                }
                Statement::Close(span) => {
                    self.span = *span;
                    self.scope.close();
                }
                Statement::Label(name, _) => {
                    if let Ok(Some(Binding::Label(label))) = self.scope.find(*name) {
                        self.function.labels[label] = self.function.body.len();
                    }
                }
                Statement::Declaration(declaration) if self.declares_kernel_parameter(declaration) => {
                    let parameters = self.parameter(declaration);
                    self.function.params.extend(parameters);
                }
                Statement::Declaration(declaration) => self.declaration(declaration),
                Statement::Instruction(instruction) => {
                    let outcome = decoder.check(self, instruction);
                    self.report(outcome);
                }
            }
        }
    }

    /// Before PTX 1.4, a kernel declared its parameters in its body.
    fn declares_kernel_parameter(&self, declaration: &Declaration) -> bool {
        self.header.version < (1, 4)
            && self.is_kernel()
            && declaration.names.len() == 1
            && declaration.qualifiers.iter().any(|qualifier| qualifier.name.text == ".param")
    }

    fn declare_label(&mut self, name: Word<'a>, what: &'a Labelled<'a>) {
        let binding = match what {
            Labelled::Code => Binding::Label(self.function.labels.push(0)),
            _ => Binding::Table(what),
        };
        let outcome = self.scope.declare(name.text.into(), None, name.span, binding);
        self.report(outcome);
    }

    fn finish(mut self) {
        let Function { body, labels, .. } = &self.function;
        let stops = |last: &Instruction| {
            last.guard.is_none()
                && matches!(last.op, Op::Branch(_) | Op::BranchIndexed(_) | Op::Return | Op::Exit | Op::Trap)
        };
        if !body.last().is_some_and(stops) || labels.values().any(|&target| target == body.len()) {
            self.guard = None;
            self.emit(if self.is_kernel() { Op::Exit } else { Op::Return }, Vec::new(), Vec::new());
        }
        self.program.module.functions[self.id] = self.function;
        let facts = &mut self.program.functions[self.id];
        (facts.uses, facts.architecture) = (self.uses, self.header.architecture);
    }
}

/// The labels of each block, in the order in which the blocks open. A label can be used before its place.
fn labels_by_block<'a>(statements: &'a [Statement<'a>]) -> Vec<Vec<(Word<'a>, &'a Labelled<'a>)>> {
    let (mut blocks, mut open) = (Vec::new(), Vec::new());
    for statement in statements {
        match statement {
            Statement::Open => {
                open.push(blocks.len());
                blocks.push(Vec::new());
            }
            Statement::Close(_) => drop(open.pop()),
            Statement::Label(name, what) => blocks[open[open.len() - 1]].push((*name, what)),
            Statement::Declaration(_) | Statement::Instruction(_) => {}
        }
    }
    blocks
}

fn extents(directive: &Directive) -> Checked<[u32; 3]> {
    let Directive { name, values } = directive;
    if !(1..=3).contains(&values.len()) || values.iter().any(|&value| value == 0 || value > u32::MAX.into()) {
        return Err(Diagnostic::invalid(name.span, format!("`{name}` needs one to three positive numbers")));
    }
    Ok(std::array::from_fn(|axis| values.get(axis).map_or(1, |&value| value as u32)))
}
