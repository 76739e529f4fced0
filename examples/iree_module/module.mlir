// Every second column of a matrix, under a row of zeros, transposed.
func.func @main(%x: tensor<?x16xf32>) -> tensor<8x?xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x16xf32>
  %columns = tensor.extract_slice %x[0, 0] [%rows, 8] [1, 2] : tensor<?x16xf32> to tensor<?x8xf32>
  %padded = tensor.pad %columns low[1, 0] high[0, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<?x8xf32> to tensor<?x8xf32>
  %length = tensor.dim %padded, %c0 : tensor<?x8xf32>
  %empty = tensor.empty(%length) : tensor<8x?xf32>
  %result = linalg.transpose ins(%padded : tensor<?x8xf32>) outs(%empty : tensor<8x?xf32>) permutation = [1, 0]
  return %result : tensor<8x?xf32>
}
