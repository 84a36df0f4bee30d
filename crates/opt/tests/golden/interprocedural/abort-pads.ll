; passes: inline, dead-symbols
; A pad with an empty filter stops every exception, so it needs none of the caller's clauses.
@type = external constant ptr
declare void @work()
declare void @abort() noreturn nounwind
declare i32 @personality(...)

define internal void @guarded() personality ptr @personality {
  invoke void @work() to label %done unwind label %pad
done:
  call void @work()
  ret void
pad:
  %exception = landingpad { ptr, i32 } filter [0 x ptr] zeroinitializer
  call void @abort()
  unreachable
}

define i32 @caller() personality ptr @personality {
  invoke void @guarded() to label %done unwind label %pad
done:
  ret i32 0
pad:
  %exception = landingpad { ptr, i32 } catch ptr @type
  ret i32 1
}
