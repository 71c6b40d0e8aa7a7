"""Runs PTX of version 1.x through the driver API: arithmetic with no rounding mode, and a texture reference."""

import ctypes
import struct

from driver_calls import call, floats_at, launch, made, start, upload

ARITHMETIC = b""".version 1.4
.target sm_13
.entry scale(.param .u64 data) {
  .reg .u64 p; .reg .f32 x;
  ld.param.u64 p, [data]; ld.global.f32 x, [p+4]; mad.f32 x, x, 3.0, 1.0; st.global.f32 [p], x; exit;
}"""
TEXTURE = b""".version 3.0
.target sm_20
.address_size 64
.global .texref table;
.entry fetch(.param .u64 out) {
  .reg .u64 p; .reg .f32 v<4>;
  ld.param.u64 p, [out]; tex.1d.v4.f32.s32 {v0, v1, v2, v3}, [table, {1}]; st.global.v2.f32 [p], {v0, v1}; exit;
}"""
FLOAT_FORMAT = 0x20

start()
data, out = upload(struct.pack("4f", 1, 2, 3, 4)), upload(bytes(8))
launch(made("cuModuleLoadData", ARITHMETIC), "scale", 1, 1, [data])
assert floats_at(data, 1) == [7]

module = made("cuModuleLoadData", TEXTURE)
table = made("cuModuleGetTexRef", module, b"table")
call("cuTexRefSetFormat", table, FLOAT_FORMAT, 2)
call("cuTexRefSetAddress_v2", None, table, data, ctypes.c_size_t(16))
launch(module, "fetch", 1, 1, [out])
assert floats_at(out, 2) == [3, 4]
for address in (data, out):
    call("cuMemFree_v2", address)
print("ok")
