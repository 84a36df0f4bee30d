; A frozen condition is the same in every iteration, though what it compared is undefined.
define i32 @dirty(i32 %x) noinline {
  ret i32 %x
}

define i32 @main() {
entry:
  %unknown = icmp eq i32 undef, 1
  %frozen = freeze i1 %unknown
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %join]
  %taken = phi i32 [0, %entry], [%total, %join]
  %same = call i32 @dirty(i32 %i)
  br i1 %frozen, label %count, label %join
count:
  %more = add i32 %taken, 1
  br label %join
join:
  %total = phi i32 [%taken, %loop], [%more, %count]
  %next = add i32 %i, 1
  %goes.on = icmp ult i32 %next, 4
  br i1 %goes.on, label %loop, label %done
done:
  %status = and i32 %total, 3
  ret i32 %status
}
