; passes: vectorize

target triple = "x86_64-unknown-linux-gnu"

@numbers = global [64 x i32] zeroinitializer

; An `i1` that grows by one is no induction variable.
define i1 @toggle(i6 %last) {
entry:
  %n = zext i6 %last to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %is.odd = phi i1 [ false, %entry ], [ %toggled, %body ]
  %at = getelementptr i32, ptr @numbers, i64 %i
  %parity = zext i1 %is.odd to i32
  store i32 %parity, ptr %at
  %toggled = add i1 %is.odd, true
  %next = add i64 %i, 1
  %more = icmp ne i64 %i, %n
  br i1 %more, label %body, label %done
done:
  ret i1 %toggled
}
