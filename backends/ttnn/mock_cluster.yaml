# ttnn asks about the cluster even for work on the host. This one has a Wormhole that is never opened.
arch: {0: Wormhole_b0}
chips: {0: [0, 0, 0, 0]}
ethernet_connections: []
chips_with_mmio: [{0: 0}]
harvesting: {0: {noc_translation: true, harvest_mask: 1}}
boards: [[{board_id: 0x010001851170a000}, {board_type: n150}, {chips: [0]}]]
