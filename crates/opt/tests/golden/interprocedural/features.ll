; passes: inline, dead-symbols
define internal i32 @intrinsic(i32 %x) "target-features"="+avx2" {
  %y = add i32 %x, 1
  ret i32 %y
}

define internal i32 @plain(i32 %x) alwaysinline {
  %y = call i32 @intrinsic(i32 %x)
  ret i32 %y
}

; The call that comes with the plain function can be inlined here.
define i32 @with_the_feature(i32 %x) "target-features"="+avx2" {
  %y = call i32 @plain(i32 %x)
  ret i32 %y
}

define i32 @without_it(i32 %x) {
  %y = call i32 @plain(i32 %x)
  ret i32 %y
}
