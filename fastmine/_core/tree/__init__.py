"""The SSV tree on presorted columns, its pruning, and the nodes that trees and rules share."""
