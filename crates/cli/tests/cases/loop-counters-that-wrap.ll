; A counter without nsw or nuw may wrap, which trip counts, widening, unrolling and vectorizing must respect.
%Row = type { ptr, i64, i64, i64 }
@bytes = global [384 x i8] zeroinitializer

define i64 @round(i64 %a, i64 %b) {
entry:
  %x = trunc i64 %a to i8
  %y = trunc i64 %b to i8
  br label %loop
loop:
  %i = phi i8 [%x, %entry], [%next, %loop]
  %sum = phi i64 [0, %entry], [%new, %loop]
  %n = phi i64 [0, %entry], [%count, %loop]
  %w = zext i8 %i to i64
  %p = getelementptr i8, ptr getelementptr (i8, ptr @bytes, i64 128), i64 %w
  store i8 1, ptr %p
  %new = add i64 %sum, %w
  %count = add i64 %n, 1
  %next = add i8 %i, 1
  %more = icmp ne i8 %next, %y
  br i1 %more, label %loop, label %done
done:
  %high = shl i64 %count, 40
  %r = xor i64 %high, %new
  ret i64 %r
}

define i64 @past_sign(i64 %a, i64 %b) {
entry:
  %x = trunc i64 %a to i8
  %y = trunc i64 %b to i8
  br label %loop
loop:
  %i = phi i8 [%x, %entry], [%next, %loop]
  %sum = phi i64 [0, %entry], [%new, %loop]
  %n = phi i64 [0, %entry], [%count, %loop]
  %w = sext i8 %i to i64
  %p = getelementptr i8, ptr getelementptr (i8, ptr @bytes, i64 128), i64 %w
  store i8 1, ptr %p
  %new = add i64 %sum, %w
  %count = add i64 %n, 1
  %next = add i8 %i, 1
  %more = icmp ne i8 %next, %y
  br i1 %more, label %loop, label %done
done:
  %high = shl i64 %count, 40
  %r = xor i64 %high, %new
  ret i64 %r
}

define i64 @odd_step(i64 %a, i64 %b) {
entry:
  %x = trunc i64 %a to i8
  %y = trunc i64 %b to i8
  br label %loop
loop:
  %i = phi i8 [%x, %entry], [%next, %loop]
  %sum = phi i64 [0, %entry], [%new, %loop]
  %n = phi i64 [0, %entry], [%count, %loop]
  %w = zext i8 %i to i64
  %new = add i64 %sum, %w
  %count = add i64 %n, 1
  %next = add i8 %i, 3
  %more = icmp ne i8 %next, %y
  br i1 %more, label %loop, label %done
done:
  %high = shl i64 %count, 40
  %r = xor i64 %high, %new
  ret i64 %r
}

define i64 @misses_bound(i64 %a, i64 %b) {
entry:
  %x = trunc i64 %a to i8
  %y = trunc i64 %b to i8
  br label %loop
loop:
  %i = phi i8 [%x, %entry], [%next, %loop]
  %sum = phi i64 [0, %entry], [%new, %loop]
  %n = phi i64 [0, %entry], [%count, %loop]
  %w = zext i8 %i to i64
  %new = add i64 %sum, %w
  %count = add i64 %n, 1
  %next = add i8 %i, 6
  %more = icmp ult i8 %next, %y
  br i1 %more, label %loop, label %done
done:
  %high = shl i64 %count, 40
  %r = xor i64 %high, %new
  ret i64 %r
}

define i64 @downwards(i64 %a, i64 %b) {
entry:
  %x = trunc i64 %a to i32
  %y = trunc i64 %b to i32
  br label %loop
loop:
  %i = phi i32 [%x, %entry], [%next, %loop]
  %sum = phi i64 [0, %entry], [%new, %loop]
  %n = phi i64 [0, %entry], [%count, %loop]
  %w = zext i32 %i to i64
  %new = add i64 %sum, %w
  %count = add i64 %n, 1
  %next = add i32 %i, -1
  %more = icmp ult i32 %next, %y
  br i1 %more, label %loop, label %done
done:
  %high = shl i64 %count, 40
  %r = xor i64 %high, %new
  ret i64 %r
}

define i64 @until_negative(i64 %a, i64 %b) {
entry:
  %x = trunc i64 %a to i32
  %y = trunc i64 %b to i32
  br label %loop
loop:
  %i = phi i32 [%x, %entry], [%next, %loop]
  %sum = phi i64 [0, %entry], [%new, %loop]
  %n = phi i64 [0, %entry], [%count, %loop]
  %w = sext i32 %i to i64
  %new = add i64 %sum, %w
  %count = add i64 %n, 1
  %next = add i32 %i, 1
  %more = icmp sge i32 %next, %y
  br i1 %more, label %loop, label %done
done:
  %high = shl i64 %count, 40
  %r = xor i64 %high, %new
  ret i64 %r
}

define i64 @constant(i64 %a, i64 %b) {
entry:
  %x = trunc i64 %a to i8
  %y = trunc i64 %b to i8
  br label %loop
loop:
  %i = phi i8 [192, %entry], [%next, %loop]
  %sum = phi i64 [0, %entry], [%new, %loop]
  %n = phi i64 [0, %entry], [%count, %loop]
  %w = zext i8 %i to i64
  %new = add i64 %sum, %w
  %count = add i64 %n, 1
  %next = add i8 %i, 64
  %more = icmp ne i8 %next, 128
  br i1 %more, label %loop, label %done
done:
  %high = shl i64 %count, 40
  %r = xor i64 %high, %new
  ret i64 %r
}

define i64 @only_counts(i64 %a, i64 %b) {
entry:
  %x = trunc i64 %a to i16
  %y = trunc i64 %b to i16
  br label %loop
loop:
  %i = phi i16 [%x, %entry], [%next, %loop]
  %sum = phi i64 [0, %entry], [%new, %loop]
  %n = phi i64 [0, %entry], [%count, %loop]
  %w = zext i16 %i to i64
  %new = add i64 %sum, %w
  %count = add i64 %n, 1
  %next = add i16 %i, 4
  %more = icmp ne i16 %next, %y
  br i1 %more, label %loop, label %done
done:
  %high = shl i64 %count, 40
  %r = or i64 %high, 0
  ret i64 %r
}

@rows = global [13 x %Row] [
  %Row { ptr @round, i64 250, i64 4, i64 10995116279281 },
  %Row { ptr @round, i64 7, i64 7, i64 281474976743296 },
  %Row { ptr @past_sign, i64 120, i64 140, i64 -21990232556002 },
  %Row { ptr @odd_step, i64 0, i64 1, i64 188016488371541 },
  %Row { ptr @odd_step, i64 0, i64 9, i64 3298534883337 },
  %Row { ptr @misses_bound, i64 0, i64 254, i64 93458488371628 },
  %Row { ptr @misses_bound, i64 0, i64 100, i64 18691697673008 },
  %Row { ptr @downwards, i64 40, i64 50, i64 45079976739636 },
  %Row { ptr @downwards, i64 0, i64 -1, i64 1099511627776 },
  %Row { ptr @until_negative, i64 2147483628, i64 0, i64 22033182228270 },
  %Row { ptr @constant, i64 0, i64 0, i64 3298534883584 },
  %Row { ptr @only_counts, i64 8, i64 8, i64 18014398509481984 },
  %Row { ptr @only_counts, i64 65532, i64 16, i64 5497558138880 }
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
  %more = icmp ult i32 %number, 13
  br i1 %more, label %check, label %done
done:
  %status = phi i32 [%number, %check], [0, %next]
  ret i32 %status
}
