"""Reads the formats that networkx parses: GraphML, GEXF, GML and Pajek."""
