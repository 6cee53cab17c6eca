"""The tables, the summary and the chart in the docs, made from the figures in results/."""
