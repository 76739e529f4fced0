// What kernels call on the host. The launcher defines the first two.
llvm.func @barrier()
// Takes an address, and the alignment that the kernel claims for it.
llvm.func @claim(i64, i64)

llvm.mlir.global internal @zeros(dense<0> : tensor<256xi8>) : !llvm.array<256 x i8>
llvm.mlir.global internal @sink(dense<0> : tensor<256xi8>) : !llvm.array<256 x i8>

llvm.func @describe(%words: !llvm.ptr, %base: !llvm.ptr<1>, %records: i64) -> !llvm.ptr<8> {
  %second = llvm.getelementptr %words[1] : (!llvm.ptr) -> !llvm.ptr, i64
  llvm.store %base, %words : !llvm.ptr<1>, !llvm.ptr
  llvm.store %records, %second : i64, !llvm.ptr
  %descriptor = llvm.addrspacecast %words : !llvm.ptr to !llvm.ptr<8>
  llvm.return %descriptor : !llvm.ptr<8>
}

// As LLVM's IntrinsicsAMDGPU.td has it, the bounds check takes in the offset and leaves out soffset.
llvm.func @in_buffer(%descriptor: !llvm.ptr<8>, %offset: i32, %soffset: i32, %bytes: i64, %otherwise: !llvm.ptr) -> !llvm.ptr {
  %second = llvm.getelementptr %descriptor[1] : (!llvm.ptr<8>) -> !llvm.ptr<8>, i64
  %base = llvm.load %descriptor : !llvm.ptr<8> -> !llvm.ptr
  %records = llvm.load %second : !llvm.ptr<8> -> i64
  %checked = llvm.zext %offset : i32 to i64
  %unchecked = llvm.zext %soffset : i32 to i64
  %end = llvm.add %checked, %bytes : i64
  %is_inside = llvm.icmp "ule" %end, %records : i64
  %sum = llvm.add %checked, %unchecked : i64
  %address = llvm.getelementptr %base[%sum] : (!llvm.ptr, i64) -> !llvm.ptr, i8
  %at = llvm.select %is_inside, %address, %otherwise : i1, !llvm.ptr
  llvm.return %at : !llvm.ptr
}
