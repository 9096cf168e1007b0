# Generated; `UPDATE_DOCS=1 cargo test` rewrites it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imageupdaters.argocd-image-updater.argoproj.io
spec:
  group: argocd-image-updater.argoproj.io
  scope: Namespaced
  names:
    kind: ImageUpdater
    listKind: ImageUpdaterList
    plural: imageupdaters
    singular: imageupdater
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Apps
      type: integer
      jsonPath: .status.applicationsMatched
    - name: Images
      type: integer
      jsonPath: .status.imagesManaged
    - name: Last Checked
      type: date
      jsonPath: .status.lastCheckedAt
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              namespace:
                type: string
                description: >-
                  The Applications' namespace, if it is not the resource's own. Only a resource
                  in Argo CD's namespace may name one.
              applicationRefs:
                type: array
                items:
                  type: object
                  properties:
                    namePattern:
                      description: A glob on the Application's name.
                      type: string
                    labelSelectors:
                      description: A label selector, which the Application must match too.
                      type: object
                      properties:
                        matchLabels:
                          type: object
                          additionalProperties:
                            type: string
                        matchExpressions:
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                              operator:
                                description: "`In`, `NotIn`, `Exists` or `DoesNotExist`."
                                type: string
                              values:
                                type: array
                                items:
                                  type: string
                            required:
                            - key
                            - operator
                    useAnnotations:
                      description: >-
                        Take images and settings from the Application's annotations. Verification still
                        applies.
                      type: boolean
                    images:
                      type: array
                      items:
                        type: object
                        properties:
                          alias:
                            type: string
                          imageName:
                            description: "`name[:constraint]`."
                            type: string
                          commonUpdateSettings:
                            description: Each field of an image replaces its reference's, and that the resource's.
                            type: object
                            properties:
                              updateStrategy:
                                description: "`semver`, `compatible`, `newest-build`, `alphabetical`, `numeric` or `digest`."
                                type: string
                              forceUpdate:
                                type: boolean
                              allowTags:
                                description: "`regexp:` and an expression."
                                type: string
                              ignoreTags:
                                type: array
                                items:
                                  type: string
                              pullSecret:
                                type: string
                              platforms:
                                type: array
                                items:
                                  type: string
                          manifestTargets:
                            description: The keys that hold the image. Without this they are found by its name.
                            type: object
                            properties:
                              helm:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  tag:
                                    type: string
                                  spec:
                                    description: For the whole reference; it beats the other two.
                                    type: string
                              kustomize:
                                type: object
                                properties:
                                  name:
                                    description: The image's name in the manifests.
                                    type: string
                                required:
                                - name
                              plugin:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  tag:
                                    type: string
                                  spec:
                                    description: For the whole reference; it beats the other two.
                                    type: string
                          imagesVerification:
                            description: Only images that cosign has signed with this key qualify.
                            type: object
                            properties:
                              enabled:
                                description: True unless it is said otherwise.
                                type: boolean
                              cosignKey:
                                description: In the resource's namespace.
                                type: object
                                properties:
                                  secretName:
                                    type: string
                                  key:
                                    type: string
                                required:
                                - secretName
                                - key
                        required:
                        - alias
                        - imageName
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                      - alias
                    commonUpdateSettings:
                      description: Each field of an image replaces its reference's, and that the resource's.
                      type: object
                      properties:
                        updateStrategy:
                          description: "`semver`, `compatible`, `newest-build`, `alphabetical`, `numeric` or `digest`."
                          type: string
                        forceUpdate:
                          type: boolean
                        allowTags:
                          description: "`regexp:` and an expression."
                          type: string
                        ignoreTags:
                          type: array
                          items:
                            type: string
                        pullSecret:
                          type: string
                        platforms:
                          type: array
                          items:
                            type: string
                    writeBackConfig:
                      type: object
                      properties:
                        method:
                          description: "`argocd`, `git` or `git:secret:<namespace>/<name>`."
                          type: string
                        gitConfig:
                          type: object
                          properties:
                            repository:
                              type: string
                            branch:
                              description: A branch, or `base:target`.
                              type: string
                            writeBackTarget:
                              type: string
                            pullRequest:
                              description: "Propose instead of push. It names exactly one host, as in `github: {}`."
                              type: object
                              properties:
                                github:
                                  type: object
                                gitlab:
                                  type: object
                                gitea:
                                  type: object
                                labels:
                                  type: array
                                  items:
                                    type: string
                    imagesVerification:
                      description: Only images that cosign has signed with this key qualify.
                      type: object
                      properties:
                        enabled:
                          description: True unless it is said otherwise.
                          type: boolean
                        cosignKey:
                          description: In the resource's namespace.
                          type: object
                          properties:
                            secretName:
                              type: string
                            key:
                              type: string
                          required:
                          - secretName
                          - key
                  required:
                  - namePattern
                description: Of those that match an Application, the most specific one takes it.
                minItems: 1
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - namePattern
              commonUpdateSettings:
                type: object
                properties:
                  updateStrategy:
                    type: string
                    description: "`semver`, `compatible`, `newest-build`, `alphabetical`, `numeric` or `digest`."
                  forceUpdate:
                    type: boolean
                  allowTags:
                    type: string
                    description: "`regexp:` and an expression."
                  ignoreTags:
                    type: array
                    items:
                      type: string
                  pullSecret:
                    type: string
                  platforms:
                    type: array
                    items:
                      type: string
                description: Each field of an image replaces its reference's, and that the resource's.
              writeBackConfig:
                type: object
                properties:
                  method:
                    type: string
                    description: "`argocd`, `git` or `git:secret:<namespace>/<name>`."
                  gitConfig:
                    type: object
                    properties:
                      repository:
                        type: string
                      branch:
                        type: string
                        description: A branch, or `base:target`.
                      writeBackTarget:
                        type: string
                      pullRequest:
                        type: object
                        properties:
                          github:
                            type: object
                          gitlab:
                            type: object
                          gitea:
                            type: object
                          labels:
                            type: array
                            items:
                              type: string
                        description: "Propose instead of push. It names exactly one host, as in `github: {}`."
              imagesVerification:
                type: object
                properties:
                  enabled:
                    type: boolean
                    description: True unless it is said otherwise.
                  cosignKey:
                    type: object
                    properties:
                      secretName:
                        type: string
                      key:
                        type: string
                    required:
                    - secretName
                    - key
                    description: In the resource's namespace.
                description: Only images that cosign has signed with this key qualify.
            required:
            - applicationRefs
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
              lastCheckedAt:
                type: string
              applicationsMatched:
                type: integer
                format: int64
              imagesManaged:
                type: integer
                format: int64
              lastUpdatedAt:
                type: string
              recentUpdates:
                type: array
                items:
                  type: object
                  properties:
                    alias:
                      type: string
                    image:
                      type: string
                    newVersion:
                      type: string
                    applicationsUpdated:
                      type: integer
                      format: int64
                    updatedAt:
                      type: string
                    message:
                      type: string
                  required:
                  - alias
                  - image
                  - newVersion
                  - applicationsUpdated
                  - updatedAt
                description: Of the last cycle that wrote anything.
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                      format: int64
                    lastTransitionTime:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
