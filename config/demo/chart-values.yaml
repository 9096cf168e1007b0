# The defaults of the demo's chart.
exporter:
  image:
    repository: registry.example/metrics/exporter
    tag: 0.14.0
