; What a C library would give, in terms of the VM's syscalls.

declare void @abort()
declare void @sol_memmove_(ptr, ptr, i64)
declare void @sol_memset_(ptr, i64, i64)
declare void @sol_memcmp_(ptr, ptr, i64, ptr)

; A program's own takes its place.
define void @custom_panic(ptr %info) {
  ret void
}

; Hash maps get zeros for keys.
define void @sys_rand(ptr %words, i64 %n) {
  ret void
}

define ptr @memcpy(ptr %to, ptr %from, i64 %n) {
  call void @sol_memmove_(ptr %to, ptr %from, i64 %n)
  ret ptr %to
}

define ptr @memmove(ptr %to, ptr %from, i64 %n) {
  call void @sol_memmove_(ptr %to, ptr %from, i64 %n)
  ret ptr %to
}

define ptr @memset(ptr %to, i64 %byte, i64 %n) {
  call void @sol_memset_(ptr %to, i64 %byte, i64 %n)
  ret ptr %to
}

define i32 @memcmp(ptr %a, ptr %b, i64 %n) {
  %at = alloca i32
  call void @sol_memcmp_(ptr %a, ptr %b, i64 %n, ptr %at)
  %r = load i32, ptr %at
  ret i32 %r
}

define i32 @bcmp(ptr %a, ptr %b, i64 %n) {
  %r = call i32 @memcmp(ptr %a, ptr %b, i64 %n)
  ret i32 %r
}
