//! The spellings of managed code: collectors, roles and operand bundles.

use graver_ir::{Bundle, BundleKind, Diagnostic, FnAttrs, Fold, FoldOutcome, Loc, Operation, Role};

use super::{BodyImporter, FunctionAttrs, InputValue, Result, shown};

pub const COLLECTORS: [(&str, FnAttrs); 2] = [("graver", FnAttrs::GC), ("statepoint-example", FnAttrs::GC_IN_SLOTS)];

/// The string attributes that describe an operation: its role, the size of its header, and its folds.
pub const OPERATION_KEYS: [&str; 3] = ["graver-role", "graver-header-bytes", "graver-folds"];

impl FunctionAttrs {
    pub fn add_collector(&mut self, name: &[u8], loc: Loc) -> Result<()> {
        let Some(&(_, flag)) = COLLECTORS.iter().find(|(known, _)| known.as_bytes() == name) else {
            let help = "graver knows `gc \"graver\"` and `gc \"statepoint-example\"`";
            return Err(Diagnostic::unsupported(loc, format!("`gc \"{}\"`", shown(name))).with_help(help));
        };
        self.flags |= flag;
        Ok(())
    }

    /// What the attributes, or else its name, say of a function's role.
    pub(super) fn operation(&self, name: &[u8], is_defined: bool, loc: Loc) -> Result<Option<Box<Operation>>> {
        if let Some(role) = Role::of_name(name)
            && !is_defined
        {
            return Ok(Some(Box::new(Operation::new(role))));
        }
        let [Some(role), header_bytes, folds] = &self.operation else { return Ok(None) };
        let [role_key, header_key, folds_key] = OPERATION_KEYS;
        let invalid = |key: &str, text: &str| {
            Diagnostic::new(loc, format!("`{}` is no value for \"{}\"", shown(text.as_bytes()), key))
        };
        let &(_, role) =
            Role::NAMED.iter().find(|&&(name, _)| name == &**role).ok_or_else(|| invalid(role_key, role))?;
        let mut operation = Operation::new(role);
        if let Some(text) = header_bytes {
            operation.header_bytes = text.parse().map_err(|_| invalid(header_key, text))?;
        }
        for text in folds.iter().flat_map(|list| list.split(',')) {
            operation.folds.push(parse_fold(text).ok_or_else(|| invalid(folds_key, text))?);
        }
        Ok(Some(Box::new(operation)))
    }
}

/// `NAME=%N` for an argument, or `NAME=N` for a constant.
fn parse_fold(text: &str) -> Option<Fold> {
    let (producer, outcome) = text.rsplit_once('=')?;
    let outcome = match outcome.strip_prefix('%') {
        Some(index) => FoldOutcome::Argument(index.parse().ok()?),
        None => FoldOutcome::Constant(outcome.parse().ok()?),
    };
    Some(Fold { producer: producer.as_bytes().into(), outcome })
}

impl BodyImporter<'_> {
    /// Starts a bundle of the call in hand, whose arguments have been added.
    pub fn start_bundle(&mut self, tag: &[u8], loc: Loc) -> Result<()> {
        let kind = BundleKind::ALL.into_iter().find(|kind| kind.name().as_bytes() == tag);
        let kind = kind.ok_or_else(|| super::refusal(loc, "the operand bundle", &shown(tag)))?;
        self.buffers.bundles.push(Bundle { kind, len: 0 });
        Ok(())
    }

    pub fn add_to_bundle(&mut self, operand: InputValue) -> Result<()> {
        let value = self.scalar(operand)?;
        self.buffers.state_values.push(value);
        self.buffers.bundles.last_mut().expect("a bundle was started").len += 1;
        Ok(())
    }
}
