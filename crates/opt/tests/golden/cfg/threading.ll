; passes: thread-jumps, simplify-cfg
declare void @effect(i32)

define void @through_a_phi(i1 %c, i32 %x) {
entry:
  br i1 %c, label %a, label %join
a:
  call void @effect(i32 0)
  br label %join
join:
  %status = phi i32 [ 0, %a ], [ %x, %entry ]
  %later = add i32 %status, 5
  %failed = icmp ne i32 %status, 0
  br i1 %failed, label %handle, label %done
handle:
  call void @effect(i32 1)
  br label %done
done:
  call void @effect(i32 %later)
  ret void
}

define void @through_an_earlier_test(i8 %x) {
  %small = icmp ult i8 %x, 4
  br i1 %small, label %a, label %join
a:
  call void @effect(i32 0)
  br label %join
join:
  %large = icmp ugt i8 %x, 9
  br i1 %large, label %b, label %done
b:
  call void @effect(i32 1)
  br label %done
done:
  ret void
}

; The head of a loop is not copied.
define void @loop(i8 %n) {
entry:
  br label %head
head:
  %i = phi i8 [ 0, %entry ], [ %j, %body ]
  %more = icmp ult i8 %i, 3
  br i1 %more, label %body, label %done
body:
  call void @effect(i32 0)
  %j = add i8 %i, 1
  br label %head
done:
  ret void
}
