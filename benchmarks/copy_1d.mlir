func.func @main(%src: tensor<?xi32>) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %src, %c0 : tensor<?xi32>
  %empty = tensor.empty(%n) : tensor<?xi32>
  %dst = linalg.copy ins(%src : tensor<?xi32>) outs(%empty : tensor<?xi32>) -> tensor<?xi32>
  return %dst : tensor<?xi32>
}
