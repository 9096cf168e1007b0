# The fleet of `tagwright demo --serve`. Each Application has a chart from the registry, and its values in git.
images:
  shop/api: [3.1.0, 3.2.0, 3.2.1, 4.0.0-rc.1]
  shop/search: [0.8.2, 0.8.5, 0.9.0]
  shop/checkout: [2.3.0, 2.4.0]
  payments/gateway: [5.6.1, 5.7.0, 6.0.0]
  payments/invoices: [1.4.0, 1.4.1]
  payments/reports: [main, nightly]
  platform/auth: [8.1.0, 8.1.3]
  platform/mailer: [2.0.0, 2.1.0]
  platform/proxy: [1.27.0]
  library/redis: [7.2.4-alpine, 7.4.1-alpine, 8.0.2-alpine, 8.1.0]
  library/postgres: ["16.3", "16.9", "17.5"]
  metrics/exporter: [0.14.0, 0.14.2, 0.15.0]

# `version` is in its values, and has run for `since`. `rules` are its annotations, besides the method `git`.
applications:
  - {name: web-dev, project: shop, image: shop/web, version: 1.10.0, since: 3h, rules: {image-list: "web=IMAGE:1.x"}}
  - {name: web-staging, project: shop, image: shop/web, version: 1.10.0, since: 18m, rules: {image-list: "web=IMAGE:1.x", promote-from: web-dev}}
  - name: web-production
    project: shop
    image: shop/web
    version: 1.9.3
    since: 6d
    rules: {image-list: "web=IMAGE:1.x", promote-from: web-staging, soak: 30m, rollback-after: 5m}
  - {name: api-staging, project: shop, image: shop/api, version: 3.2.1, since: 4m, health: Progressing, rules: {image-list: api=IMAGE}}
  - {name: api-europe, project: shop, image: shop/api, version: 3.2.0, since: 2d, rules: {image-list: api=IMAGE, promote-from: api-staging, soak: 1h}}
  - {name: api-america, project: shop, image: shop/api, version: 3.1.0, since: 9d, rules: {image-list: api=IMAGE, promote-from: api-staging, soak: 4h}}
  - {name: search, project: shop, image: shop/search, version: 0.8.2, since: 5d, rules: {image-list: "search=IMAGE:0.8.x"}}
  - {name: checkout, project: shop, image: shop/checkout, version: 2.3.0, comment: "tagwright: skip 2.4.0", since: 50m, rules: {image-list: checkout=IMAGE}}
  - {name: gateway, project: payments, image: payments/gateway, version: 5.6.1, since: 12d, rules: {image-list: "gateway=IMAGE:5.x", git-branch: "main:review"}}
  - {name: invoices, project: payments, image: payments/invoices, version: 1.4.0, since: 20d, rules: {image-list: invoices=IMAGE, paused: "true"}}
  - {name: ledger, project: payments, image: private/ledger, version: 1.0.2, since: 30d, rules: {image-list: ledger=IMAGE}}
  - {name: reports, project: payments, image: payments/reports, version: main, since: 1d, rules: {image-list: reports=IMAGE}}
  - {name: auth, project: platform, image: platform/auth, version: 8.1.3, since: 2d, rules: {image-list: "*"}}
  - {name: mailer, project: platform, image: platform/mailer, version: 2.0.0, since: 8d, rules: {image-list: mailer=IMAGE, update-strategy: newest}}
  - {name: ingress, project: platform, image: platform/proxy, version: 1.27.0, chart: 2.3.0, since: 7d, rules: {chart-list: service, write-back-method: argocd, paused: "true"}}
  - {name: cache, project: platform, image: library/redis, version: 7.2.4-alpine, chart: 2.3.0, since: 90d, also_runs: ["metrics/exporter:0.14.0"]}
  - {name: database, project: platform, image: library/postgres, version: "16.3", chart: 2.5.1, since: 120d}
