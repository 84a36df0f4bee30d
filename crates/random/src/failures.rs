//! Functions that fail, by a C++ exception or by `longjmp`, and the handlers that they come to.
//!
//! After `longjmp`, what a function has written to its own frame since `setjmp` is indeterminate. So an attempt writes
//! there only to objects that end with it, and last of all to the destination of a call that has returned.

use graver_ir::Type;

use crate::body::{Body, Val};
use crate::flow::OpenPhi;
use crate::palette::{Escape, Ty};

/// What `@fail` needs, and its body.
pub(crate) fn support(escape: Escape) -> (&'static str, &'static str) {
    match escape {
        Escape::Throw => (
            "@_ZTIi = external constant ptr
declare ptr @__cxa_allocate_exception(i64) nounwind
declare void @__cxa_throw(ptr, ptr, ptr) noreturn
declare ptr @__cxa_begin_catch(ptr) nounwind
declare void @__cxa_end_catch() nounwind
declare i32 @__gxx_personality_v0(...)
",
            "  %exception = call ptr @__cxa_allocate_exception(i64 4)
  store i32 %code, ptr %exception
  call void @__cxa_throw(ptr %exception, ptr @_ZTIi, ptr null)
  unreachable
",
        ),
        Escape::Jump => (
            "@handler = global ptr null
declare i32 @_setjmp(ptr) nounwind returns_twice
declare void @longjmp(ptr, i32) nounwind noreturn
",
            "  %buffer = load ptr, ptr @handler
  call void @longjmp(ptr %buffer, i32 %code)
  unreachable
",
        ),
    }
}

/// The definition of `@fail_if`. To throw, it touches no memory that the program can see.
pub(crate) fn conditional(escape: Escape) -> String {
    let effects = if escape == Escape::Throw { "memory(inaccessiblemem: readwrite) " } else { "" };
    format!(
        "
define internal void @fail_if(i1 %condition, i32 %code) noinline {effects}{{
  br i1 %condition, label %fails, label %returns
fails:
  call void @fail(i32 %code)
  unreachable
returns:
  ret void
}}
"
    )
}

/// Where a failure in an attempt leads.
pub(crate) enum Handler {
    /// A landing pad, with a phi for the checksum and one for some other value.
    Pad { label: String, checksum: OpenPhi, value: OpenPhi },
    /// The second return of `setjmp`. `outer` is the `jmp_buf` to go back to, and `saved` a variable that was
    /// set just before the call.
    SecondReturn { label: String, code: Val, outer: Val, saved: Val },
}

impl Body<'_> {
    pub fn can_fail(&self) -> bool {
        self.may_fail || !self.handlers.is_empty()
    }

    /// A failure that may happen, with a handler of its own if it needs one.
    pub fn failure(&mut self, nesting: u32) {
        if self.can_fail() && self.one_in(2) {
            return self.fail_sometimes();
        }
        let place = match self.allocations.first().cloned() {
            Some(buffer) if !self.one_in(3) => self.place_in(&buffer, Type::I32),
            _ => self.any_place(),
        };
        self.focus_on(vec![place.clone()], |body| {
            body.overwrite(&place);
            body.attempt(nesting, |body| {
                if place.is_lasting || body.palette.escape == Some(Escape::Throw) {
                    body.overwrite(&place);
                }
                body.fail_sometimes();
            });
            let after = body.read(&place);
            let after = body.as_number(after);
            body.observe(&after);
        });
    }

    pub fn fail_sometimes(&mut self) {
        let condition = if self.one_in(4) {
            let zero = self.opaque_zero();
            self.compare("icmp eq", &zero, &Val::splat(Type::I64, 0))
        } else {
            self.condition(Type::I1, 1)
        };
        let [fails, onward] = ["fails", "onward"].map(|name| self.fresh(name));
        self.branch_on(&condition, &fails, &onward);
        self.aside(&fails, |body| {
            let code = body.operand(Type::I32, 0);
            body.publish_checksum();
            body.call_or_invoke(None, &format!("void @fail({code})"), true);
            body.effect("unreachable");
        });
        self.start_block(&onward);
    }

    /// A failure within a call, which shows no branch.
    pub fn fail_if(&mut self, condition: &Val, code: &Val) {
        self.call_or_invoke(None, &format!("void @fail_if({condition}, {code})"), true);
    }

    /// `call` is the text after the instruction's name.
    pub fn call_or_invoke(&mut self, result: Option<Ty>, call: &str, may_fail: bool) -> Option<Val> {
        let may_throw = may_fail && self.palette.escape == Some(Escape::Throw);
        let needs_cleanup = may_throw && self.handlers.is_empty() && self.one_in(4);
        let pad = if needs_cleanup {
            Some(self.fresh("cleanup"))
        } else if may_throw {
            self.arrive_at_pad()
        } else {
            None
        };
        let Some(pad) = pad else { return self.maybe_named(result, &format!("call {call}")) };
        let returned = self.fresh("returned");
        let result = self.maybe_named(result, &format!("invoke {call} to label %{returned} unwind label %{pad}"));
        if needs_cleanup {
            self.aside(&pad, |body| {
                let exception = body.named("landingpad { ptr, i32 } cleanup");
                body.store();
                body.publish_checksum();
                body.effect(format_args!("resume {{ ptr, i32 }} {exception}"));
            });
        }
        self.start_block(&returned);
        result
    }

    fn maybe_named(&mut self, result: Option<Ty>, text: &str) -> Option<Val> {
        let Some(ty) = result else {
            self.effect(text);
            return None;
        };
        Some(self.instruction(ty, text))
    }

    /// Gives the innermost landing pad's phis their operands from this block, if there is such a pad.
    fn arrive_at_pad(&mut self) -> Option<String> {
        let Some(Handler::Pad { label, mut checksum, mut value }) = self.handlers.pop() else { return None };
        let passed = self.value(value.value.ty, 0);
        self.arrive(&mut value, &passed);
        self.arrive(&mut checksum, &self.checksum);
        self.handlers.push(Handler::Pad { label: label.clone(), checksum, value });
        Some(label)
    }

    /// Some statements and then `last`, which must be able to fail, with a handler for them all.
    pub fn attempt(&mut self, nesting: u32, last: impl FnOnce(&mut Self)) {
        let nesting = nesting.saturating_sub(1);
        let [tried, join] = ["try", "tried"].map(|name| self.fresh(name));
        let mut checksum = self.open_phi(Type::I64);
        let handler = self.open_handler(&tried);
        self.handlers.push(handler);
        self.aside(&tried, |body| {
            if body.palette.escape == Some(Escape::Jump) {
                body.scope.freeze_frame();
            }
            body.touch();
            for _ in 0..body.below(3) {
                body.statement(nesting);
            }
            last(body);
            if let Some(Handler::SecondReturn { outer, .. }) = body.handlers.last() {
                body.effect(format!("store {outer}, ptr @handler"));
            }
            body.arrive(&mut checksum, &body.checksum);
            body.effect(format_args!("br label %{join}"));
        });
        let handler = self.handlers.pop().expect("it was pushed");
        let (Handler::Pad { label, .. } | Handler::SecondReturn { label, .. }) = &handler;
        self.aside(&label.clone(), |body| {
            body.enter_handler(handler);
            body.touch();
            for _ in 0..body.below(2) {
                body.statement(nesting);
            }
            body.arrive(&mut checksum, &body.checksum);
            body.effect(format_args!("br label %{join}"));
        });
        self.start_block(&join);
        self.checksum = self.finish_phi(checksum);
    }

    /// Ends the block with a branch to `tried`.
    fn open_handler(&mut self, tried: &str) -> Handler {
        let label = self.fresh("catch");
        if self.palette.escape == Some(Escape::Throw) {
            self.effect(format_args!("br label %{tried}"));
            let ty = self.palette.any(self.random);
            return Handler::Pad { label, checksum: self.open_phi(Type::I64), value: self.open_phi(ty) };
        }
        // Larger than any target's `jmp_buf`.
        let buffer = self.alloca("[512 x i8], align 16");
        let outer = emit!(self, Type::PTR, "load ptr, ptr @handler");
        self.effect(format_args!("store {buffer}, ptr @handler"));
        let first = self.operand(Type::I64, 0);
        let saved = self.variable(&first);
        let code = if self.one_in(3) {
            self.set_jump_in_loop(&buffer, &saved, &label)
        } else {
            self.set_jump(&buffer, &label)
        };
        self.effect(format_args!("br label %{tried}"));
        Handler::SecondReturn { label, code, outer, saved }
    }

    /// The second return goes to `handler`.
    fn set_jump(&mut self, buffer: &Val, handler: &str) -> Val {
        let onward = self.fresh("onward");
        let code = emit!(self, Type::I32, "call i32 @_setjmp({buffer}) returns_twice");
        let is_first = self.compare("icmp eq", &code, &Val::splat(Type::I32, 0));
        self.branch_on(&is_first, &onward, handler);
        self.start_block(&onward);
        code
    }

    /// The first few iterations save their counter and call `setjmp`. The counter then goes on, but its copy must not.
    fn set_jump_in_loop(&mut self, buffer: &Val, saved: &Val, handler: &str) -> Val {
        // The loop observes nothing, and its phi for the checksum would be indeterminate in the handler.
        let checksum = self.checksum.clone();
        let zero = self.opaque_zero();
        let last_saved = self.masked(Type::I64, 1, 0);
        let trips = self.binary("add", &zero, &Val::splat(Type::I64, 3));
        let mut code = None;
        self.repeat(&trips, |body, index| {
            let is_saved = body.compare("icmp ule", index, &last_saved);
            body.only_if(&is_saved, |body| {
                body.set(saved, index);
                code = Some(body.set_jump(buffer, handler));
            });
        });
        self.checksum = checksum;
        code.expect("the loop has a body")
    }

    fn enter_handler(&mut self, handler: Handler) {
        match handler {
            Handler::Pad { checksum, value, .. } => {
                self.checksum = self.finish_phi(checksum);
                let value = self.finish_phi(value);
                let caught = self.pick(&["null", "@_ZTIi"]);
                let pair = self.named(&format!("landingpad {{ ptr, i32 }} catch ptr {caught}"));
                let exception = self.named(&format!("extractvalue {{ ptr, i32 }} {pair}, 0"));
                let thrown = self.named(&format!("call ptr @__cxa_begin_catch(ptr {exception})"));
                let code = emit!(self, Type::I32, "load i32, ptr {thrown}");
                self.effect("call void @__cxa_end_catch()");
                self.observe(&code);
                self.observe(&value);
            }
            Handler::SecondReturn { code, outer, saved, .. } => {
                self.effect(format_args!("store {outer}, ptr @handler"));
                self.observe(&code);
                let saved = self.get(&saved, Type::I64);
                self.observe(&saved);
            }
        }
    }
}
