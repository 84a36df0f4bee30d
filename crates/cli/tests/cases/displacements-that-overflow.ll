; Each address comes back to the second cell, by way of offsets whose sum or product fits no displacement.
%Row = type { ptr, i64, i64, i64 }
@cells = global [3 x i64] [i64 11, i64 22, i64 33]

define i64 @just_over(i64 %a, i64 %b) {
  %base = getelementptr i8, ptr @cells, i64 %a
  %p = getelementptr i8, ptr %base, i64 2147483648
  %r = load i64, ptr %p
  ret i64 %r
}

define i64 @just_under(i64 %a, i64 %b) {
  %base = getelementptr i8, ptr @cells, i64 %a
  %p = getelementptr i8, ptr %base, i64 -2147483649
  %r = load i64, ptr %p
  ret i64 %r
}

define i64 @sum(i64 %a, i64 %b) {
  %base = getelementptr i8, ptr @cells, i64 %a
  %q = getelementptr i8, ptr %base, i64 2147483647
  %s = getelementptr i8, ptr %q, i64 %b
  %p = getelementptr i8, ptr %s, i64 2147483647
  %r = load i64, ptr %p
  ret i64 %r
}

define i64 @scaled(i64 %a, i64 %b) {
  %base = getelementptr i8, ptr @cells, i64 %a
  %i = add i64 %b, 536870912
  %p = getelementptr i64, ptr %base, i64 %i
  %r = load i64, ptr %p
  ret i64 %r
}

define i64 @wraps(i64 %a, i64 %b) {
  %base = getelementptr i8, ptr @cells, i64 %a
  %i = add i64 %b, 2305843009213693953
  %p = getelementptr i64, ptr %base, i64 %i
  %r = load i64, ptr %p
  ret i64 %r
}

define i64 @narrow_index(i64 %a, i64 %b) {
  %base = getelementptr i8, ptr @cells, i64 %a
  %x = trunc i64 %b to i32
  %i = add i32 %x, 1
  %p = getelementptr i64, ptr %base, i32 %i
  %r = load i64, ptr %p
  ret i64 %r
}

define i64 @huge_element(i64 %a, i64 %b) {
  %base = getelementptr i8, ptr @cells, i64 %a
  %p = getelementptr [4294967304 x i8], ptr %base, i64 %b
  %r = load i64, ptr %p
  ret i64 %r
}

define i64 @symbol(i64 %a, i64 %b) {
  %p = getelementptr i8, ptr getelementptr (i8, ptr @cells, i64 4294967304), i64 %a
  %r = load i64, ptr %p
  ret i64 %r
}

define i64 @frame(i64 %a, i64 %b) {
  %slot = alloca i64
  store i64 %b, ptr %slot
  %q = getelementptr i8, ptr %slot, i64 2147483647
  %p = getelementptr i8, ptr %q, i64 %a
  %r = load i64, ptr %p
  ret i64 %r
}

@rows = global [10 x %Row] [
  %Row { ptr @just_over, i64 -2147483640, i64 0, i64 22 },
  %Row { ptr @just_under, i64 2147483657, i64 0, i64 22 },
  %Row { ptr @sum, i64 -4294967289, i64 3, i64 22 },
  %Row { ptr @scaled, i64 -4294967328, i64 5, i64 22 },
  %Row { ptr @wraps, i64 -40, i64 5, i64 22 },
  %Row { ptr @narrow_index, i64 17179869192, i64 2147483647, i64 22 },
  %Row { ptr @narrow_index, i64 8, i64 -1, i64 22 },
  %Row { ptr @huge_element, i64 -12884901904, i64 3, i64 22 },
  %Row { ptr @symbol, i64 -4294967296, i64 0, i64 22 },
  %Row { ptr @frame, i64 -2147483647, i64 33, i64 33 }
]

define i32 @main() {
entry:
  br label %check
check:
  %i = phi i32 [0, %entry], [%number, %next]
  %number = add i32 %i, 1
  %place = getelementptr %Row, ptr @rows, i32 %i
  %row = load volatile %Row, ptr %place
  %f = extractvalue %Row %row, 0
  %a = extractvalue %Row %row, 1
  %b = extractvalue %Row %row, 2
  %want = extractvalue %Row %row, 3
  %got = call i64 %f(i64 %a, i64 %b)
  %is.right = icmp eq i64 %got, %want
  br i1 %is.right, label %next, label %done
next:
  %more = icmp ult i32 %number, 10
  br i1 %more, label %check, label %done
done:
  %status = phi i32 [%number, %check], [0, %next]
  ret i32 %status
}
