; passes: combine-final

define <8 x i32> @blend(<8 x i8> %x, <8 x i8> %y) {
  %a = zext <8 x i8> %x to <8 x i32>
  %b = sext <8 x i8> %y to <8 x i32>
  %thrice = mul <8 x i32> %a, splat (i32 3)
  %difference = sub <8 x i32> %thrice, %b
  %quarter = ashr <8 x i32> %difference, splat (i32 2)
  %too_wide = mul <8 x i32> %quarter, splat (i32 1000)
  ret <8 x i32> %too_wide
}
