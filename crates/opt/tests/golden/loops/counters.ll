; passes: widen-ivs, reduce-strength, dce

; Elements of 12 bytes get a pointer, which then also ends the loop.
define void @strided(ptr %p, i4 %small) {
entry:
  %n = zext i4 %small to i32
  br label %body
body:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %index = sext i32 %i to i64
  %field = getelementptr inbounds [3 x i32], ptr %p, i64 %index, i64 1
  store i32 5, ptr %field
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %body, label %done
done:
  ret void
}

define void @may_wrap(ptr %p, i8 %start, i8 %end) {
entry:
  br label %body
body:
  %i = phi i8 [ %start, %entry ], [ %next, %body ]
  %index = sext i8 %i to i64
  %element = getelementptr i8, ptr %p, i64 %index
  store i8 5, ptr %element
  %next = add i8 %i, 1
  %more = icmp ne i8 %next, %end
  br i1 %more, label %body, label %done
done:
  ret void
}

; The pointer is back at its start after four steps, so it can't end the loop.
define i64 @pointer_comes_round(i5 %small) {
entry:
  %n = zext i5 %small to i64
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %p = phi ptr [ null, %entry ], [ %onward, %body ]
  %hash = phi i64 [ 1, %entry ], [ %mixed, %body ]
  %address = ptrtoint ptr %p to i64
  %tripled = mul i64 %hash, 3
  %mixed = xor i64 %tripled, %address
  %onward = getelementptr i8, ptr %p, i64 4611686018427387904
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %body, label %done
done:
  ret i64 %mixed
}

; Two pointers and a length share one counter. The other length may be odd, so its test is no equality.
define void @in_step(ptr %to, ptr %from, i4 %small, i4 %other) {
entry:
  %wide = zext i4 %small to i64
  %length = and i64 %wide, -2
  %odd = zext i4 %other to i64
  br label %head
head:
  %p = phi ptr [ %to, %entry ], [ %p.next, %body ]
  %q = phi ptr [ %from, %entry ], [ %q.next, %body ]
  %left = phi i64 [ %length, %entry ], [ %left.next, %body ]
  %room = phi i64 [ %odd, %entry ], [ %room.next, %body ]
  %has_more = icmp ugt i64 %left, 1
  br i1 %has_more, label %body, label %done
body:
  %second = getelementptr inbounds i8, ptr %q, i64 1
  %byte = load i8, ptr %second
  store i8 %byte, ptr %p
  %p.next = getelementptr inbounds i8, ptr %p, i64 2
  %q.next = getelementptr inbounds i8, ptr %q, i64 2
  %left.next = add i64 %left, -2
  %room.next = add i64 %room, -2
  %is_full = icmp ult i64 %room.next, 2
  br i1 %is_full, label %done, label %head
done:
  ret void
}
