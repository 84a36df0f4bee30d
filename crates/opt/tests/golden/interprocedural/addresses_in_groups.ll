; passes: constant-arguments
; not interpreted: what matters is which sections refer to a group that the linker may drop
$group = comdat any

@last = global ptr null
@hidden = internal global i32 0, comdat($group)
@shared = linkonce_odr global i32 0, comdat($group)

; These two keep their parameters.
define internal void @note_label(ptr %address) {
  store ptr %address, ptr @last
  ret void
}

define internal void @note_hidden(ptr %address) {
  store ptr %address, ptr @last
  ret void
}

; Whichever copy of the group is kept defines this one's argument.
define internal void @note_shared(ptr %address) {
  store ptr %address, ptr @last
  ret void
}

define linkonce_odr void @group() comdat {
entry:
  br label %here
here:
  call void @note_label(ptr blockaddress(@group, %here))
  call void @note_hidden(ptr @hidden)
  call void @note_shared(ptr @shared)
  ret void
}
