; passes: sccp, simplify-cfg, dce
; In each function, the last comparison follows from the earlier ones, unless its name says that it is open.
define i8 @through_a_minimum(i8 %i, i8 %a, i8 %b) {
  %n = call i8 @llvm.umin.i8(i8 %a, i8 %b)
  %more = icmp ult i8 %i, %n
  br i1 %more, label %body, label %done
body:
  %inside = icmp ult i8 %i, %b
  %r = zext i1 %inside to i8
  ret i8 %r
done:
  ret i8 7
}

define i8 @room_for_four(i8 %i, i8 %len) {
  %starts = icmp ule i8 %i, %len
  br i1 %starts, label %measure, label %done
measure:
  %rest = sub i8 %len, %i
  %enough = icmp ugt i8 %rest, 3
  br i1 %enough, label %body, label %done
body:
  %last = add i8 %i, 3
  %past = add i8 %i, 4
  %inside = icmp ult i8 %last, %len
  %open = icmp ult i8 %past, %len
  %both = and i1 %inside, %open
  %r = zext i1 %both to i8
  ret i8 %r
done:
  ret i8 7
}

define i1 @a_counter_stays_between_its_ends(i8 %start, i8 %len) {
entry:
  %starts = icmp ule i8 %start, %len
  br i1 %starts, label %loop, label %fail
loop:
  %i = phi i8 [%start, %entry], [%next, %step]
  %more = icmp ult i8 %i, %len
  br i1 %more, label %step, label %done
step:
  %next = add i8 %i, 1
  %found = icmp eq i8 %i, 40
  br i1 %found, label %done, label %loop
done:
  %ordered = icmp ule i8 %start, %i
  %inside = icmp ule i8 %i, %len
  %both = and i1 %ordered, %inside
  ret i1 %both
fail:
  ret i1 false
}

define i8 @a_stepped_pointer_is_not_null(ptr nonnull %start) {
entry:
  br label %loop
loop:
  %p = phi ptr [%start, %entry], [%next, %body]
  %some = icmp ne ptr %p, null
  br i1 %some, label %body, label %none
body:
  %byte = load i8, ptr %p
  %next = getelementptr inbounds i8, ptr %p, i64 1
  %more = icmp ult i8 %byte, 100
  br i1 %more, label %loop, label %done
none:
  ret i8 0
done:
  ret i8 %byte
}

define i1 @no_overflow_below_a_bound(i8 %i, i8 %n) {
  %more = icmp slt i8 %i, %n
  br i1 %more, label %body, label %done
body:
  %sum = call {i8, i1} @llvm.sadd.with.overflow.i8(i8 %i, i8 1)
  %overflow = extractvalue {i8, i1} %sum, 1
  ret i1 %overflow
done:
  ret i1 true
}
