from disen_dgl import _dgl
