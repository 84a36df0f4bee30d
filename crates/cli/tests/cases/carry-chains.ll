; A carry that stays in the flags survives the loads, stores and constants between two words, and one that doesn't is
; put back. A sum or a difference that decides a branch is still right on both sides of it.
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"
@bad = global i32 0
@left = global i192 0
@right = global i192 0
@result = global i192 0
define void @wide.add(ptr %r, ptr %a, ptr %b) noinline {
  %x = load i192, ptr %a
  %y = load i192, ptr %b
  %z = add i192 %x, %y
  store i192 %z, ptr %r
  ret void
}
define void @words.add(ptr %r, ptr %a, ptr %b) noinline {
  %r0 = getelementptr i64, ptr %r, i64 0
  %a0 = getelementptr i64, ptr %a, i64 0
  %b0 = getelementptr i64, ptr %b, i64 0
  %x0 = load i64, ptr %a0
  %y0 = load i64, ptr %b0
  %s0 = add i64 %x0, %y0
  %c0 = icmp ult i64 %s0, %x0
  store i64 %s0, ptr %r0
  %r1 = getelementptr i64, ptr %r, i64 1
  %a1 = getelementptr i64, ptr %a, i64 1
  %b1 = getelementptr i64, ptr %b, i64 1
  %x1 = load i64, ptr %a1
  %y1 = load i64, ptr %b1
  %s1 = add i64 %x1, %y1
  %c1 = icmp ult i64 %s1, %x1
  %in1 = zext i1 %c0 to i64
  %t1 = add i64 %s1, %in1
  %d1 = icmp ult i64 %t1, %s1
  %out1 = or i1 %c1, %d1
  store i64 %t1, ptr %r1
  %r2 = getelementptr i64, ptr %r, i64 2
  %a2 = getelementptr i64, ptr %a, i64 2
  %b2 = getelementptr i64, ptr %b, i64 2
  %x2 = load i64, ptr %a2
  %y2 = load i64, ptr %b2
  %s2 = add i64 %x2, %y2
  %c2 = icmp ult i64 %s2, %x2
  %in2 = zext i1 %out1 to i64
  %t2 = add i64 %s2, %in2
  %d2 = icmp ult i64 %t2, %s2
  %out2 = or i1 %c2, %d2
  store i64 %t2, ptr %r2
  ret void
}
define void @words.and.calls.add(ptr %r, ptr %a, ptr %b) noinline {
  %r0 = getelementptr i64, ptr %r, i64 0
  %a0 = getelementptr i64, ptr %a, i64 0
  %b0 = getelementptr i64, ptr %b, i64 0
  %x0 = load i64, ptr %a0
  %y0 = load i64, ptr %b0
  %s0 = add i64 %x0, %y0
  %c0 = icmp ult i64 %s0, %x0
  store i64 %s0, ptr %r0
  call void @judge(i32 0, i192 0, i192 0)
  %r1 = getelementptr i64, ptr %r, i64 1
  %a1 = getelementptr i64, ptr %a, i64 1
  %b1 = getelementptr i64, ptr %b, i64 1
  %x1 = load i64, ptr %a1
  %y1 = load i64, ptr %b1
  %s1 = add i64 %x1, %y1
  %c1 = icmp ult i64 %s1, %x1
  %in1 = zext i1 %c0 to i64
  %t1 = add i64 %s1, %in1
  %d1 = icmp ult i64 %t1, %s1
  %out1 = or i1 %c1, %d1
  store i64 %t1, ptr %r1
  call void @judge(i32 0, i192 0, i192 0)
  %r2 = getelementptr i64, ptr %r, i64 2
  %a2 = getelementptr i64, ptr %a, i64 2
  %b2 = getelementptr i64, ptr %b, i64 2
  %x2 = load i64, ptr %a2
  %y2 = load i64, ptr %b2
  %s2 = add i64 %x2, %y2
  %c2 = icmp ult i64 %s2, %x2
  %in2 = zext i1 %out1 to i64
  %t2 = add i64 %s2, %in2
  %d2 = icmp ult i64 %t2, %s2
  %out2 = or i1 %c2, %d2
  store i64 %t2, ptr %r2
  ret void
}
define void @wide.sub(ptr %r, ptr %a, ptr %b) noinline {
  %x = load i192, ptr %a
  %y = load i192, ptr %b
  %z = sub i192 %x, %y
  store i192 %z, ptr %r
  ret void
}
define void @words.sub(ptr %r, ptr %a, ptr %b) noinline {
  %r0 = getelementptr i64, ptr %r, i64 0
  %a0 = getelementptr i64, ptr %a, i64 0
  %b0 = getelementptr i64, ptr %b, i64 0
  %x0 = load i64, ptr %a0
  %y0 = load i64, ptr %b0
  %s0 = sub i64 %x0, %y0
  %c0 = icmp ult i64 %x0, %y0
  store i64 %s0, ptr %r0
  %r1 = getelementptr i64, ptr %r, i64 1
  %a1 = getelementptr i64, ptr %a, i64 1
  %b1 = getelementptr i64, ptr %b, i64 1
  %x1 = load i64, ptr %a1
  %y1 = load i64, ptr %b1
  %s1 = sub i64 %x1, %y1
  %c1 = icmp ult i64 %x1, %y1
  %in1 = zext i1 %c0 to i64
  %t1 = sub i64 %s1, %in1
  %d1 = icmp ult i64 %s1, %in1
  %out1 = or i1 %c1, %d1
  store i64 %t1, ptr %r1
  %r2 = getelementptr i64, ptr %r, i64 2
  %a2 = getelementptr i64, ptr %a, i64 2
  %b2 = getelementptr i64, ptr %b, i64 2
  %x2 = load i64, ptr %a2
  %y2 = load i64, ptr %b2
  %s2 = sub i64 %x2, %y2
  %c2 = icmp ult i64 %x2, %y2
  %in2 = zext i1 %out1 to i64
  %t2 = sub i64 %s2, %in2
  %d2 = icmp ult i64 %s2, %in2
  %out2 = or i1 %c2, %d2
  store i64 %t2, ptr %r2
  ret void
}
define void @words.and.calls.sub(ptr %r, ptr %a, ptr %b) noinline {
  %r0 = getelementptr i64, ptr %r, i64 0
  %a0 = getelementptr i64, ptr %a, i64 0
  %b0 = getelementptr i64, ptr %b, i64 0
  %x0 = load i64, ptr %a0
  %y0 = load i64, ptr %b0
  %s0 = sub i64 %x0, %y0
  %c0 = icmp ult i64 %x0, %y0
  store i64 %s0, ptr %r0
  call void @judge(i32 0, i192 0, i192 0)
  %r1 = getelementptr i64, ptr %r, i64 1
  %a1 = getelementptr i64, ptr %a, i64 1
  %b1 = getelementptr i64, ptr %b, i64 1
  %x1 = load i64, ptr %a1
  %y1 = load i64, ptr %b1
  %s1 = sub i64 %x1, %y1
  %c1 = icmp ult i64 %x1, %y1
  %in1 = zext i1 %c0 to i64
  %t1 = sub i64 %s1, %in1
  %d1 = icmp ult i64 %s1, %in1
  %out1 = or i1 %c1, %d1
  store i64 %t1, ptr %r1
  call void @judge(i32 0, i192 0, i192 0)
  %r2 = getelementptr i64, ptr %r, i64 2
  %a2 = getelementptr i64, ptr %a, i64 2
  %b2 = getelementptr i64, ptr %b, i64 2
  %x2 = load i64, ptr %a2
  %y2 = load i64, ptr %b2
  %s2 = sub i64 %x2, %y2
  %c2 = icmp ult i64 %x2, %y2
  %in2 = zext i1 %out1 to i64
  %t2 = sub i64 %s2, %in2
  %d2 = icmp ult i64 %s2, %in2
  %out2 = or i1 %c2, %d2
  store i64 %t2, ptr %r2
  ret void
}
define i64 @checked(i64 %a, i64 %b) noinline {
  %sum = add i64 %a, %b
  %fits = icmp uge i64 %sum, %a
  br i1 %fits, label %subtract, label %carried
subtract:
  %borrows = icmp ugt i64 %b, %a
  br i1 %borrows, label %borrowed, label %rest
rest:
  %difference = sub i64 %a, %b
  %quotient = udiv i64 %sum, %difference
  ret i64 %quotient
borrowed:
  ret i64 %a
carried:
  ret i64 %sum
}
define void @judge(i32 %n, i192 %got, i192 %want) noinline {
  %wrong = icmp ne i192 %got, %want
  %old = load volatile i32, ptr @bad
  %new = select i1 %wrong, i32 %n, i32 %old
  store volatile i32 %new, ptr @bad
  ret void
}
define void @try(i32 %n, ptr %f, i192 %a, i192 %b, i192 %want) noinline {
  store i192 %a, ptr @left
  store i192 %b, ptr @right
  call void %f(ptr @result, ptr @left, ptr @right)
  %got = load i192, ptr @result
  call void @judge(i32 %n, i192 %got, i192 %want)
  ret void
}
define void @all.add(i32 %n, i192 %a, i192 %b, i192 %want) noinline {
  call void @try(i32 %n, ptr @wide.add, i192 %a, i192 %b, i192 %want)
  call void @try(i32 %n, ptr @words.add, i192 %a, i192 %b, i192 %want)
  call void @try(i32 %n, ptr @words.and.calls.add, i192 %a, i192 %b, i192 %want)
  ret void
}
define void @all.sub(i32 %n, i192 %a, i192 %b, i192 %want) noinline {
  call void @try(i32 %n, ptr @wide.sub, i192 %a, i192 %b, i192 %want)
  call void @try(i32 %n, ptr @words.sub, i192 %a, i192 %b, i192 %want)
  call void @try(i32 %n, ptr @words.and.calls.sub, i192 %a, i192 %b, i192 %want)
  ret void
}
define i32 @main() {
  call void @all.add(i32 1, i192 -1, i192 1, i192 0)
  call void @all.sub(i32 2, i192 -1, i192 1, i192 -2)
  call void @all.add(i32 3, i192 18446744073709551615, i192 1, i192 18446744073709551616)
  call void @all.sub(i32 4, i192 18446744073709551615, i192 1, i192 18446744073709551614)
  call void @all.add(i32 5, i192 18446744073709551616, i192 1, i192 18446744073709551617)
  call void @all.sub(i32 6, i192 18446744073709551616, i192 1, i192 18446744073709551615)
  call void @all.add(i32 7, i192 340282366920938463463374607431768211456, i192 1, i192 340282366920938463463374607431768211457)
  call void @all.sub(i32 8, i192 340282366920938463463374607431768211456, i192 1, i192 340282366920938463463374607431768211455)
  call void @all.add(i32 9, i192 340282366920938463463374607431768211455, i192 340282366920938463463374607431768211455, i192 680564733841876926926749214863536422910)
  call void @all.sub(i32 10, i192 340282366920938463463374607431768211455, i192 340282366920938463463374607431768211455, i192 0)
  call void @all.add(i32 11, i192 5, i192 7, i192 12)
  call void @all.sub(i32 12, i192 5, i192 7, i192 -2)
  call void @all.add(i32 13, i192 340282366920938463444927863358058659840, i192 18446744073709551616, i192 340282366920938463463374607431768211456)
  call void @all.sub(i32 14, i192 340282366920938463444927863358058659840, i192 18446744073709551616, i192 340282366920938463426481119284349108224)
  %v15 = call i64 @checked(i64 -1, i64 3)
  %w15 = zext i64 %v15 to i192
  call void @judge(i32 15, i192 %w15, i192 2)
  %v16 = call i64 @checked(i64 3, i64 5)
  %w16 = zext i64 %v16 to i192
  call void @judge(i32 16, i192 %w16, i192 3)
  %v17 = call i64 @checked(i64 9, i64 5)
  %w17 = zext i64 %v17 to i192
  call void @judge(i32 17, i192 %w17, i192 3)
  %v18 = call i64 @checked(i64 3298534883328, i64 1099511627776)
  %w18 = zext i64 %v18 to i192
  call void @judge(i32 18, i192 %w18, i192 2)
  %r = load i32, ptr @bad
  ret i32 %r
}
