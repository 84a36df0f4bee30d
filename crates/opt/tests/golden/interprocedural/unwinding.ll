; passes: inline, simplify-cfg, dead-symbols
@kind = external global i8
declare void @may_throw(i32)
declare void @clean_up(i32) nounwind
declare i32 @personality(...)

define internal void @cleans() personality ptr @personality {
  invoke void @may_throw(i32 1) to label %ok unwind label %pad
ok:
  call void @may_throw(i32 2)
  ret void
pad:
  %e = landingpad { ptr, i32 } cleanup
  call void @clean_up(i32 1)
  resume { ptr, i32 } %e
}

; The first call stays a call; the inner pad gains the clause, and its resume becomes a jump.
define i32 @catches() personality ptr @personality {
entry:
  call void @may_throw(i32 0)
  invoke void @cleans() to label %ok unwind label %pad
ok:
  invoke void @may_throw(i32 3) to label %done unwind label %pad
done:
  ret i32 0
pad:
  %where = phi i32 [ 1, %entry ], [ 2, %ok ]
  %e = landingpad { ptr, i32 } catch ptr @kind
  ret i32 %where
}

; It gains the personality.
define void @passes_on() {
  call void @cleans() alwaysinline
  ret void
}

define void @calls_again() {
  call void @passes_on() noinline
  ret void
}
