"""Reads the formats that list nodes and edges with attributes: GraphML, GEXF, GML, Pajek, JSON."""
