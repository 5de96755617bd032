name: edgesv
