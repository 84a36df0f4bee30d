; passes: combine

; A chain of insertions into so long a constant stays.
define <512 x i8> @chain() {
  %first = insertelement <512 x i8> zeroinitializer, i8 1, i32 0
  %second = insertelement <512 x i8> %first, i8 2, i32 1
  ret <512 x i8> %second
}

define <512 x i8> @splat() {
  %single = insertelement <512 x i8> poison, i8 7, i32 0
  %all = shufflevector <512 x i8> %single, <512 x i8> poison, <512 x i32> zeroinitializer
  ret <512 x i8> %all
}
