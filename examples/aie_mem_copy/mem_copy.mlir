// Copies 1024 bf16 elements through one core, in lines of 64.
module {
  aie.device(npu2) {
    %shim = aie.tile(0, 0)
    %core = aie.tile(0, 2)
    aie.objectfifo @in(%shim, {%core}, 2 : i32) : !aie.objectfifo<memref<64xbf16>>
    aie.objectfifo @out(%core, {%shim}, 2 : i32) : !aie.objectfifo<memref<64xbf16>>

    func.func private @pass_through_line(memref<64xbf16>, memref<64xbf16>, i32)

    aie.core(%core) {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %ever = arith.constant 9223372036854775807 : index
      %elements = arith.constant 64 : i32
      scf.for %line = %zero to %ever step %one {
        %full = aie.objectfifo.acquire @in(Consume, 1) : !aie.objectfifosubview<memref<64xbf16>>
        %source = aie.objectfifo.subview.access %full[0] : !aie.objectfifosubview<memref<64xbf16>> -> memref<64xbf16>
        %empty = aie.objectfifo.acquire @out(Produce, 1) : !aie.objectfifosubview<memref<64xbf16>>
        %target = aie.objectfifo.subview.access %empty[0] : !aie.objectfifosubview<memref<64xbf16>> -> memref<64xbf16>
        func.call @pass_through_line(%source, %target, %elements) : (memref<64xbf16>, memref<64xbf16>, i32) -> ()
        aie.objectfifo.release @in(Consume, 1)
        aie.objectfifo.release @out(Produce, 1)
      }
      aie.end
    } {link_with = "pass_through.o"}

    aiex.runtime_sequence(%src : memref<1024xbf16>, %dst : memref<1024xbf16>) {
      aiex.npu.dma_memcpy_nd(%src[0, 0, 0, 0][1, 1, 1, 1024][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<1024xbf16>
      aiex.npu.dma_memcpy_nd(%dst[0, 0, 0, 0][1, 1, 1, 1024][0, 0, 0, 1]) {id = 1 : i64, metadata = @out} : memref<1024xbf16>
      aiex.npu.dma_wait {symbol = @out}
    }
  }
}
