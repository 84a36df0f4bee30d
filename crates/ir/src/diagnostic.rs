//! The error that every stage returns for input that it won't take.

use crate::debug::SourcePlace;
use crate::{Loc, Module};

/// Bad or unsupported input. Boxed, so that a `Result` stays small on the paths that succeed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<DiagnosticDetails>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct DiagnosticDetails {
    message: String,
    loc: Loc,
    function: Option<String>,
    help: Option<String>,
    origin: Option<String>,
    is_unsupported: bool,
}

impl Diagnostic {
    #[cold]
    pub fn new(loc: Loc, message: impl Into<String>) -> Diagnostic {
        Diagnostic(Box::new(DiagnosticDetails {
            message: message.into(),
            loc,
            function: None,
            help: None,
            origin: None,
            is_unsupported: false,
        }))
    }

    /// Valid IR that graver can't compile.
    #[cold]
    pub fn unsupported(loc: Loc, construct: impl std::fmt::Display) -> Diagnostic {
        let mut diagnostic = Diagnostic::new(loc, format!("{construct} is not supported"));
        diagnostic.0.is_unsupported = true;
        diagnostic
    }

    /// Names the function, unless one is named already.
    pub fn in_function(mut self, name: &[u8]) -> Diagnostic {
        self.0.function.get_or_insert_with(|| String::from_utf8_lossy(name).into_owned());
        self
    }

    pub fn at(mut self, loc: Loc) -> Diagnostic {
        self.0.loc = loc;
        self
    }

    /// Names the place in the source program that the IR came from, if that is known.
    pub fn with_origin(mut self, module: &Module, place: Option<SourcePlace>) -> Diagnostic {
        if let (Some(debug), Some(SourcePlace { file, line: line @ 1.., column, .. })) = (&module.debug, place) {
            let file = String::from_utf8_lossy(debug.text(debug.files[file].name));
            self.0.origin =
                Some(if column == 0 { format!("{file}:{line}") } else { format!("{file}:{line}:{column}") });
        }
        self
    }

    pub fn with_help(mut self, help: impl Into<String>) -> Diagnostic {
        self.0.help = Some(help.into());
        self
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn is_unsupported(&self) -> bool {
        self.0.is_unsupported
    }

    pub fn loc(&self) -> Loc {
        self.0.loc
    }

    pub fn function(&self) -> Option<&str> {
        self.0.function.as_deref()
    }

    /// As `file:line:column`.
    pub fn origin(&self) -> Option<&str> {
        self.0.origin.as_deref()
    }

    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

impl std::fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.message())?;
        if let Some(name) = self.function() {
            write!(out, ", in function `{name}`")?;
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostic {}
