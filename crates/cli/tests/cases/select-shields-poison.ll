; The arm that a select does not choose may be poison, so no rewrite may let it reach the result.
%Row = type { ptr, i64, i64, i64 }

define i64 @shift(i64 %a, i64 %b) {
  %ok = icmp ult i64 %b, 64
  %s = shl i64 %a, %b
  %r = select i1 %ok, i64 %s, i64 0
  ret i64 %r
}

define i64 @both(i64 %a, i64 %b) {
  %ok = icmp ne i64 %a, 9223372036854775807
  %next = add nsw i64 %a, 1
  %rises = icmp sgt i64 %next, %a
  %c = select i1 %ok, i1 %rises, i1 false
  %r = zext i1 %c to i64
  ret i64 %r
}

define i64 @either(i64 %a, i64 %b) {
  %less = icmp ult i64 %a, %b
  %d = sub nuw i64 %a, %b
  %big = icmp ugt i64 %d, %a
  %c = select i1 %less, i1 true, i1 %big
  %r = zext i1 %c to i64
  ret i64 %r
}

define i64 @count(i64 %a, i64 %b) {
  %zero = icmp eq i64 %a, 0
  %n = call i64 @llvm.cttz.i64(i64 %a, i1 true)
  %r = select i1 %zero, i64 %b, i64 %n
  ret i64 %r
}

define i64 @equal(i64 %a, i64 %b) {
  %last = icmp eq i64 %a, 9223372036854775807
  %next = add nsw i64 %a, 1
  %v = select i1 %last, i64 -9223372036854775808, i64 %next
  %falls = icmp slt i64 %v, %a
  %r = zext i1 %falls to i64
  ret i64 %r
}

define i64 @magnitude(i64 %a, i64 %b) {
  %minus = sub nsw i64 0, %a
  %positive = icmp sgt i64 %a, 0
  %v = select i1 %positive, i64 %minus, i64 %a
  %r = lshr i64 %v, 63
  ret i64 %r
}

@rows = global [15 x %Row] [
  %Row { ptr @shift, i64 -9141386507638288913, i64 63, i64 -9223372036854775808 },
  %Row { ptr @shift, i64 -9141386507638288913, i64 64, i64 0 },
  %Row { ptr @shift, i64 -9141386507638288913, i64 65, i64 0 },
  %Row { ptr @both, i64 9223372036854775807, i64 0, i64 0 },
  %Row { ptr @both, i64 -1, i64 0, i64 1 },
  %Row { ptr @either, i64 1, i64 2, i64 1 },
  %Row { ptr @either, i64 2, i64 1, i64 0 },
  %Row { ptr @count, i64 0, i64 64, i64 64 },
  %Row { ptr @count, i64 0, i64 7, i64 7 },
  %Row { ptr @count, i64 48, i64 7, i64 4 },
  %Row { ptr @equal, i64 9223372036854775807, i64 0, i64 1 },
  %Row { ptr @equal, i64 5, i64 0, i64 0 },
  %Row { ptr @magnitude, i64 -9223372036854775808, i64 0, i64 1 },
  %Row { ptr @magnitude, i64 3, i64 0, i64 1 },
  %Row { ptr @magnitude, i64 0, i64 0, i64 0 }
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
  %more = icmp ult i32 %number, 15
  br i1 %more, label %check, label %done
done:
  %status = phi i32 [%number, %check], [0, %next]
  ret i32 %status
}
