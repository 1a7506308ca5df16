//! Prints the syntax tree, as PTX.

use super::*;
use std::fmt::{self, Display, Formatter};

/// Shows items with commas between them.
pub fn commas<T: Display>(items: impl IntoIterator<Item = T> + Clone) -> impl Display {
    fmt::from_fn(move |f| {
        let mut separator = "";
        for item in items.clone() {
            write!(f, "{separator}{item}")?;
            separator = ", ";
        }
        Ok(())
    })
}

impl Display for File<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for item in &self.items {
            match item {
                Item::Version(version) => writeln!(f, ".version {version}")?,
                Item::Target(names) => writeln!(f, ".target {}", commas(names))?,
                Item::AddressSize(bits, _) => writeln!(f, ".address_size {bits}")?,
                Item::Alias { alias, function } => writeln!(f, ".alias {alias}, {function};")?,
                Item::Declaration(declaration) => writeln!(f, "{declaration};")?,
                Item::Function(function) => write!(f, "\n{function}")?,
            }
        }
        Ok(())
    }
}

impl Display for Word<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(self.text)
    }
}

impl Display for Linkage {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Linkage::Internal => "",
            Linkage::Visible => ".visible ",
            Linkage::Extern => ".extern ",
            Linkage::Weak => ".weak ",
            Linkage::Common => ".common ",
        })
    }
}

impl Signature<'_> {
    fn print(&self, name: &str, f: &mut Formatter) -> fmt::Result {
        if !self.results.is_empty() {
            write!(f, "({}) ", commas(&self.results))?;
        }
        write!(f, "{name}({})", commas(&self.params))
    }
}

impl Display for Function<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}{} ", self.linkage, if self.is_kernel { ".entry" } else { ".func" })?;
        self.signature.print(self.name.text, f)?;
        for directive in &self.directives {
            write!(f, " {directive}")?;
        }
        let Some(body) = &self.body else { return writeln!(f, ";") };
        writeln!(f)?;
        let mut depth = 0;
        for statement in body {
            depth -= usize::from(matches!(statement, Statement::Close(_)));
            writeln!(f, "{:indent$}{statement}", "", indent = depth * 4)?;
            depth += usize::from(matches!(statement, Statement::Open));
        }
        Ok(())
    }
}

impl Display for Directive<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let space = if self.values.is_empty() { "" } else { " " };
        write!(f, "{}{space}{}", self.name, commas(&self.values))
    }
}

impl Display for Declaration<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}", self.linkage)?;
        for qualifier in &self.qualifiers {
            write!(f, "{qualifier} ")?;
        }
        write!(f, "{}", commas(&self.names))
    }
}

impl Display for Declarator<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}", self.name)?;
        if let Some(count) = &self.range {
            write!(f, "<{count}>")?;
        }
        for size in &self.dimensions {
            write!(f, "[{}]", commas(size))?;
        }
        if let Some(value) = &self.initializer {
            write!(f, " = {value}")?;
        }
        Ok(())
    }
}

impl Display for Statement<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Statement::Open => f.write_str("{"),
            Statement::Close(_) => f.write_str("}"),
            Statement::Declaration(declaration) => write!(f, "{declaration};"),
            Statement::Label(label, Labelled::Code) => write!(f, "{label}:"),
            Statement::Label(label, Labelled::BranchTargets(targets)) => {
                write!(f, "{label}: .branchtargets {};", commas(targets))
            }
            Statement::Label(label, Labelled::CallTargets(targets)) => {
                write!(f, "{label}: .calltargets {};", commas(targets))
            }
            Statement::Label(label, Labelled::CallPrototype(signature)) => {
                write!(f, "{label}: .callprototype ")?;
                signature.print("_", f)?;
                f.write_str(";")
            }
            Statement::Instruction(Instruction { guard, mnemonic, operands, .. }) => {
                if let Some(guard) = guard {
                    write!(f, "@{guard} ")?;
                }
                write!(f, "{mnemonic}{}{};", if operands.is_empty() { "" } else { " " }, commas(operands))
            }
        }
    }
}

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match &self.expression {
            Expression::Constant(Constant::Signed(value)) => write!(f, "{value}"),
            Expression::Constant(Constant::Unsigned(value)) => write!(f, "{value:#x}U"),
            Expression::Constant(Constant::Single(bits)) => write!(f, "0f{bits:08X}"),
            Expression::Constant(Constant::Double(value)) => write!(f, "0d{:016X}", value.to_bits()),
            Expression::Symbol(symbol) => write!(f, "{symbol}"),
            Expression::Not(symbol) => write!(f, "!{symbol}"),
            Expression::Negated(symbol) => write!(f, "-{symbol}"),
            Expression::Sum(base, offset) => write!(f, "{base}+{offset}"),
            Expression::Element(array, index) => write!(f, "{array}[{index}]"),
            Expression::Address(parts) => write!(f, "[{}]", commas(parts)),
            Expression::Vector(elements) => write!(f, "{{{}}}", commas(elements)),
            Expression::List(items) => write!(f, "({})", commas(items)),
            Expression::Pair(pair) => write!(f, "{}|{}", pair[0], pair[1]),
            Expression::Generic(variable) => write!(f, "generic({variable})"),
            Expression::Mask(mask, value) => write!(f, "{mask:#x}({value})"),
        }
    }
}

impl Display for Symbol<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(self.name)?;
        if let Some(selector) = &self.selector {
            write!(f, ".{selector}")?;
        }
        Ok(())
    }
}
