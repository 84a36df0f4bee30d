; passes: combine
define i32 @web_of_one_value(i32 %x, i1 %c, i8 %n) {
entry:
  br label %loop
loop:
  %a = phi i32 [ %x, %entry ], [ %b, %latch ]
  %i = phi i8 [ %n, %entry ], [ %next, %latch ]
  br i1 %c, label %side, label %latch
side:
  br label %latch
latch:
  %b = phi i32 [ %a, %loop ], [ %x, %side ]
  %next = lshr i8 %i, 1
  %done = icmp eq i8 %next, 0
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %b
}

; Poison gives way to any value, but undef only to one that is never poison, and neither to one that comes too late.
define { i32, i32, i32 } @open_operands(i32 %x, i1 %c) {
entry:
  br i1 %c, label %side, label %join
side:
  %late = add i32 %x, 1
  br label %join
join:
  %a = phi i32 [ %x, %side ], [ poison, %entry ]
  %b = phi i32 [ %x, %side ], [ undef, %entry ]
  %d = phi i32 [ %late, %side ], [ poison, %entry ]
  %r0 = insertvalue { i32, i32, i32 } poison, i32 %a, 0
  %r1 = insertvalue { i32, i32, i32 } %r0, i32 %b, 1
  %r2 = insertvalue { i32, i32, i32 } %r1, i32 %d, 2
  ret { i32, i32, i32 } %r2
}

define i1 @test_of_flag(i32 %x, i1 %c) {
entry:
  %not = xor i1 %c, true
  br i1 %not, label %side, label %join
side:
  %small = icmp ult i32 %x, 10
  %wide = zext i1 %small to i32
  br label %join
join:
  %flag = phi i32 [ %wide, %side ], [ 7, %entry ]
  %test = icmp ne i32 %flag, 0
  ret i1 %test
}

define i64 @common_cast(i32 %x, i32 %y, i1 %c) {
entry:
  %a = sext i32 %x to i64
  br i1 %c, label %side, label %join
side:
  %b = sext i32 %y to i64
  br label %join
join:
  %r = phi i64 [ %a, %entry ], [ %b, %side ]
  ret i64 %r
}

; The first counter stays even and not negative. The second may wrap.
define i64 @counters(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %i.next, %loop ]
  %j = phi i32 [ 0, %entry ], [ %j.next, %loop ]
  %even = and i32 %i, -2
  %a = sext i32 %even to i64
  %b = sext i32 %j to i64
  %i.next = add nsw i32 %i, 2
  %j.next = add i32 %j, 1073741824
  %more = icmp slt i32 %i.next, %n
  br i1 %more, label %loop, label %exit
exit:
  %sum = add i64 %a, %b
  ret i64 %sum
}

define i8 @conditional_sum(i8 %n) {
entry:
  br label %loop
loop:
  %i = phi i8 [ %n, %entry ], [ %next, %loop ]
  %sum = phi i8 [ 1, %entry ], [ %kept, %loop ]
  %less = sub nsw i8 %sum, %i
  %is_large = icmp ugt i8 %i, 20
  %kept = select i1 %is_large, i8 %sum, i8 %less
  %next = lshr i8 %i, 1
  %more = icmp ugt i8 %next, 2
  br i1 %more, label %loop, label %done
done:
  ret i8 %kept
}

define i8 @flag_in_a_byte(i1 %c, i4 %x) {
entry:
  br i1 %c, label %test, label %join
test:
  %is_zero = icmp eq i4 %x, 0
  %byte = zext i1 %is_zero to i8
  br label %join
join:
  %flag = phi i8 [ 1, %entry ], [ %byte, %test ]
  ret i8 %flag
}
