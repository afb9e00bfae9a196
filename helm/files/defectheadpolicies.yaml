# Generated from the models in defectgate_api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: defectheadpolicies.defectgate.io
spec:
  group: defectgate.io
  scope: Namespaced
  names:
    kind: DefectHeadPolicy
    plural: defectheadpolicies
    singular: defectheadpolicy
    shortNames:
    - dhp
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {}
    additionalPrinterColumns:
    - name: Model
      type: string
      jsonPath: .spec.modelName
      priority: 0
    - name: Channel
      type: string
      jsonPath: .spec.baseline.channel
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Dataset
      type: string
      jsonPath: .spec.dataset.uri
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Fixes the data, floors and required checks of one model and channel.
        required:
        - spec
        properties:
          spec:
            required:
            - modelName
            type: object
            description: What the model's tests inherit, and may only tighten.
            properties:
              model:
                type: object
                description: Model settings to fix, such as classes and threshold.
                properties:
                  backbone:
                    maxLength: 63
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                    type: string
                    description: 'The timm name of the backbone. Default: "vit_base_patch14_dinov2".'
                  backboneWeights:
                    required:
                    - uri
                    type: object
                    description: The backbone's weights, for a checkpoint that holds only the head.
                    properties:
                      uri:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: An s3://, models:/, runs:/, dvc:// or hf:// address, or a path from the manifest.
                      sha256:
                        pattern: ^[0-9a-fA-F]{64}$
                        type: string
                        description: SHA-256 that the file must have. Pin it in rollouts.
                      md5:
                        pattern: ^[0-9a-fA-F]{32}$
                        type: string
                        description: MD5 that the file must have.
                      versionId:
                        maxLength: 512
                        minLength: 1
                        type: string
                        description: The S3 object version to read.
                    x-kubernetes-preserve-unknown-fields: true
                  loraAlpha:
                    maximum: 1000000.0
                    type: number
                    minimum: 0
                    exclusiveMinimum: true
                    description: 'For LoRA keys left in a state dict: each is merged at loraAlpha / its rank.'
                  trainedBlocks:
                    maximum: 64
                    minimum: 1
                    type: integer
                    description: This many last blocks, and the last norm, may change from release to release.
                  imageSize:
                    maximum: 1024
                    minimum: 14
                    type: integer
                    description: 'Side of the network''s input in pixels. Default: 224.'
                  mean:
                    maxItems: 3
                    minItems: 3
                    type: array
                    description: 'Subtracted from R, G and B in [0, 1]. Default: [0.485, 0.456, 0.406].'
                    items:
                      type: number
                  std:
                    maxItems: 3
                    minItems: 3
                    type: array
                    description: 'Divides R, G and B after the mean. Default: [0.229, 0.224, 0.225].'
                    items:
                      type: number
                      minimum: 0
                      exclusiveMinimum: true
                  resize:
                    enum:
                    - stretch
                    - crop
                    type: string
                    description: 'stretch resizes the whole image; crop keeps its shape and cuts the central square. Default:
                      "stretch".'
                  cropFrom:
                    maximum: 2048
                    minimum: 14
                    type: integer
                    description: 'With resize: crop, the shorter side before the central square is cut.'
                  cropRounding:
                    enum:
                    - down
                    - even
                    type: string
                    description: 'Where an odd margin puts the cut: down as transformers does, even as torchvision does. Default:
                      "down".'
                  interpolation:
                    enum:
                    - bicubic
                    - bilinear
                    - nearest
                    - lanczos
                    type: string
                    description: 'The filter that resizes images. Default: "bicubic".'
                  resizeWith:
                    enum:
                    - pillow
                    - torch
                    type: string
                    description: 'The library that resizes; they round pixels differently. transformers 5 uses torch. Default:
                      "pillow".'
                  pooling:
                    enum:
                    - cls
                    - mean
                    - cls+mean
                    type: string
                    description: 'What feeds the head: the CLS token, the mean of the patch tokens, or the two joined. Default:
                      "cls".'
                  layers:
                    maximum: 8
                    minimum: 1
                    type: integer
                    description: 'The CLS tokens of this many last blocks are joined, oldest first. Default: 1.'
                  normalize:
                    enum:
                    - none
                    - l2
                    type: string
                    description: 'l2 scales the head''s input to unit length. Default: "none".'
                  hidden:
                    maxItems: 8
                    type: array
                    description: 'Widths of the head''s hidden layers; [] is a linear head. Default: [256].'
                    items:
                      maximum: 16384
                      minimum: 1
                      type: integer
                  activation:
                    enum:
                    - gelu
                    - relu
                    type: string
                    description: 'Follows each hidden layer. Default: "gelu".'
                  norm:
                    enum:
                    - none
                    - batch
                    - layer
                    type: string
                    description: 'Normalisation in each hidden layer. Default: "none".'
                  output:
                    enum:
                    - softmax
                    - sigmoid
                    type: string
                    description: 'sigmoid is for true multi-label heads. Default: "softmax".'
                  classes:
                    maxItems: 32
                    minItems: 1
                    type: array
                    description: 'The head''s outputs in order; may include background. Default: ["crack", "spalling", "efflorescence",
                      "exposed_rebar", "corrosion"].'
                    items:
                      maxLength: 32
                      pattern: ^[a-z][a-z0-9_]*$
                      type: string
                  threshold:
                    minimum: 0
                    exclusiveMinimum: true
                    maximum: 1
                    exclusiveMaximum: true
                    description: 'A tile is flagged above it: one number, a list in class order, or a map by class. If it
                      is left out, the checkpoint''s own thresholds are used, where it states any. Default: 0.5.'
                    x-kubernetes-preserve-unknown-fields: true
                  precision:
                    enum:
                    - fp32
                    - fp16
                    - bf16
                    type: string
                    description: 'The precision that you serve in. Default: "fp32".'
                  code:
                    maxLength: 63
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                    type: string
                    description: An installed entry point that supplies your own model, preprocessing or table writer.
                x-kubernetes-preserve-unknown-fields: true
              served:
                type: object
                description: The endpoint that every checkpoint is compared with.
                properties:
                  uri:
                    maxLength: 1024
                    minLength: 1
                    type: string
                    description: An ONNX export of the checkpoint, from any source.
                  sha256:
                    pattern: ^[0-9a-fA-F]{64}$
                    type: string
                    description: SHA-256 that the export, with its external data, must have.
                  endpoint:
                    maxLength: 512
                    minLength: 1
                    type: string
                    description: An Open Inference Protocol server's URL, up to /v2.
                  model:
                    maxLength: 63
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                    type: string
                    description: The model's name on the endpoint.
                  version:
                    maxLength: 63
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                    type: string
                    description: Its version there; absent leaves the choice to the server.
                  precision:
                    enum:
                    - fp32
                    - fp16
                    - bf16
                    - int8
                    type: string
                    description: What the endpoint computes in; absent means fp32.
                  input:
                    enum:
                    - normalised
                    - 0-1
                    - 0-255
                    type: string
                    description: 'What a float input takes: pixels after model.mean and model.std, or in that range. Default:
                      "normalised".'
                  timeoutSeconds:
                    maximum: 86400
                    minimum: 1
                    type: integer
                    description: 'How long the endpoint''s answers may take in all. Default: 600.'
                x-kubernetes-preserve-unknown-fields: true
              dataset:
                required:
                - uri
                type: object
                description: The labelled images; absent means the synthetic set.
                properties:
                  uri:
                    maxLength: 1024
                    minLength: 1
                    type: string
                    description: An s3://, models:/, runs:/, dvc:// or hf:// address, or a path from the manifest.
                  sha256:
                    pattern: ^[0-9a-fA-F]{64}$
                    type: string
                    description: Pins the labels and images that are scored; the report's dataset_sha256 gives the value.
                  excuse:
                    maxItems: 32
                    type: array
                    description: Classes that have too few examples here and go unjudged.
                    items:
                      maxLength: 32
                      pattern: ^[a-z][a-z0-9_]*$
                      type: string
                  trainingList:
                    required:
                    - uri
                    type: object
                    description: A CSV file of the training images, which must share no image, frame or runway with these.
                    properties:
                      uri:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: An s3://, models:/, runs:/, dvc:// or hf:// address, or a path from the manifest.
                    x-kubernetes-preserve-unknown-fields: true
                  tileSize:
                    maximum: 8192
                    minimum: 14
                    type: integer
                    description: The images are whole frames. They are cut into tiles of this many pixels.
                  shrink:
                    type: boolean
                    description: The model is meant to see each image whole, however much larger than its input that is.
                  names:
                    maxProperties: 66
                    type: object
                    description: 'For a class, background or unknown: the names, mask values or #rrggbb colours that mean
                      it.'
                    additionalProperties:
                      maxItems: 256
                      minItems: 1
                      type: array
                      items:
                        maxLength: 512
                        minLength: 1
                        type: string
                  minCoverage:
                    maxProperties: 64
                    type: object
                    description: The share of a tile from which a class is present; by default 0.002 for cracks, else 0.01.
                    additionalProperties:
                      maximum: 1
                      type: number
                      minimum: 0
                      exclusiveMinimum: true
                  area:
                    maxLength: 512
                    minLength: 1
                    type: string
                    description: The name or colour that marks the annotated area, or one PNG mask of it for every frame.
                  minArea:
                    maximum: 1
                    type: number
                    minimum: 0
                    exclusiveMinimum: true
                    description: Tiles with less than this share inside the annotated area are left out; by default 0.5.
                  namePattern:
                    maxLength: 512
                    minLength: 1
                    type: string
                    description: An image's name without its extension, such as {site}_{metres}_*. Each part is a column.
                  frameSheet:
                    required:
                    - uri
                    type: object
                    description: A sheet with `path` and further columns for each frame; by default the set's frames.csv.
                    properties:
                      uri:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: An s3://, models:/, runs:/, dvc:// or hf:// address, or a path from the manifest.
                    x-kubernetes-preserve-unknown-fields: true
                  groupBy:
                    maxItems: 8
                    minItems: 1
                    type: array
                    description: Images that agree in these columns are one group.
                    items:
                      maxLength: 512
                      minLength: 1
                      type: string
                  stretch:
                    required:
                    - column
                    - length
                    type: object
                    description: Divides the groups along a column of positions.
                    properties:
                      column:
                        maxLength: 512
                        minLength: 1
                        type: string
                        description: The column that gives each frame's position, such as metres along the road.
                      length:
                        type: number
                        minimum: 0
                        exclusiveMinimum: true
                        description: Frames within one stretch of this length are one group.
                    x-kubernetes-preserve-unknown-fields: true
                  holdOut:
                    maxProperties: 8
                    minProperties: 1
                    type: object
                    description: 'By column: images with one of these values are the test split, and all others the train
                      split.'
                    additionalProperties:
                      maxItems: 256
                      minItems: 1
                      type: array
                      items:
                        maxLength: 512
                        minLength: 1
                        type: string
                  split:
                    maxLength: 512
                    minLength: 1
                    type: string
                    description: 'The part that is scored: test, val, train or all. By default test, or else val.'
                  slices:
                    maxItems: 8
                    type: array
                    description: Columns to report and compare by; by default those such as site and camera.
                    items:
                      maxLength: 512
                      minLength: 1
                      type: string
                  unlabelled:
                    required:
                    - uri
                    type: object
                    description: A folder of images without labels, or a list with `path` and any slice columns.
                    properties:
                      uri:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: An s3://, models:/, runs:/, dvc:// or hf:// address, or a path from the manifest.
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
              referenceOutputs:
                required:
                - uri
                type: object
                description: The trainer's outputs, if they never move.
                properties:
                  uri:
                    maxLength: 1024
                    minLength: 1
                    type: string
                    description: An s3://, models:/, runs:/, dvc:// or hf:// address, or a path from the manifest.
                  checkpointSha256:
                    pattern: ^[0-9a-fA-F]{64}$
                    type: string
                    description: The checkpoint that the outputs came from. No other is failed for differing from them.
                x-kubernetes-preserve-unknown-fields: true
              analysis:
                required:
                - uri
                type: object
                description: The pipeline's table, if it never moves.
                properties:
                  uri:
                    maxLength: 1024
                    minLength: 1
                    type: string
                    description: A Parquet, CSV or .xlsx file, or a SQLAlchemy database URL without its password.
                  table:
                    maxLength: 512
                    minLength: 1
                    type: string
                    description: The database's table or view, as name or schema.name.
                  frames:
                    required:
                    - uri
                    type: object
                    description: A separate table with one row for each frame.
                    properties:
                      uri:
                        maxLength: 1024
                        minLength: 1
                        type: string
                        description: A Parquet, CSV or .xlsx file, or a SQLAlchemy database URL without its password.
                      table:
                        maxLength: 512
                        minLength: 1
                        type: string
                        description: The database's table or view, as name or schema.name.
                      key:
                        maxLength: 512
                        minLength: 1
                        type: string
                        description: The column that names the frame, if the tile table calls it otherwise.
                    x-kubernetes-preserve-unknown-fields: true
                  columns:
                    required:
                    - tileScore
                    type: object
                    description: Your own column names; absent means the standard ones.
                    properties:
                      frame:
                        maxLength: 512
                        minLength: 1
                        type: string
                        description: The column that names a tile's frame.
                      tile:
                        maxItems: 8
                        minItems: 1
                        type: array
                        description: The columns that tell a frame's tiles apart.
                        items:
                          maxLength: 512
                          minLength: 1
                          type: string
                      tileScore:
                        maxLength: 512
                        minLength: 1
                        type: string
                        description: A tile's confidence. <c> stands for each class.
                      tileFlag:
                        maxLength: 512
                        minLength: 1
                        type: string
                        description: Whether the tile is flagged; without <c>, for any class.
                      tileExcluded:
                        maxLength: 512
                        minLength: 1
                        type: string
                        description: True for a tile that its frame's columns leave out.
                      frameFlag:
                        maxLength: 512
                        minLength: 1
                        type: string
                        description: Whether the frame has a flagged tile.
                      frameShare:
                        maxLength: 512
                        minLength: 1
                        type: string
                        description: The share of the frame's tiles that are flagged.
                      frameCount:
                        maxLength: 512
                        minLength: 1
                        type: string
                        description: The number of the frame's tiles that are flagged.
                      frameMax:
                        maxLength: 512
                        minLength: 1
                        type: string
                        description: The frame's highest confidence.
                      timestamp:
                        maxLength: 512
                        minLength: 1
                        type: string
                        description: When the frame was taken.
                      latitude:
                        maxLength: 512
                        minLength: 1
                        type: string
                        description: Where the frame was taken, in decimal degrees.
                      longitude:
                        maxLength: 512
                        minLength: 1
                        type: string
                        description: Where the frame was taken, in decimal degrees.
                    x-kubernetes-preserve-unknown-fields: true
                  comparison:
                    enum:
                    - '>'
                    - '>='
                    type: string
                    description: How your pipeline compares a confidence with its threshold; absent means >.
                  extraColumns:
                    maxItems: 256
                    type: array
                    description: Columns that your pipeline adds on purpose.
                    items:
                      maxLength: 512
                      minLength: 1
                      type: string
                  deprecatedColumns:
                    maxItems: 256
                    type: array
                    description: Columns on their way out; they show as info while they remain.
                    items:
                      maxLength: 512
                      minLength: 1
                      type: string
                x-kubernetes-preserve-unknown-fields: true
              ensemble:
                type: object
                description: Makes the model an ensemble, and fixes what it states.
                properties:
                  members:
                    maxItems: 31
                    type: array
                    description: Heads on the checkpoint's backbone, or whole checkpoints. May be empty.
                    items:
                      required:
                      - uri
                      type: object
                      properties:
                        uri:
                          maxLength: 1024
                          minLength: 1
                          type: string
                          description: An s3://, models:/, runs:/, dvc:// or hf:// address, or a path from the manifest.
                        sha256:
                          pattern: ^[0-9a-fA-F]{64}$
                          type: string
                          description: SHA-256 that the file must have. Pin it in rollouts.
                        md5:
                          pattern: ^[0-9a-fA-F]{32}$
                          type: string
                          description: MD5 that the file must have.
                        versionId:
                          maxLength: 512
                          minLength: 1
                          type: string
                          description: The S3 object version to read.
                        backbone:
                          maxLength: 63
                          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                          type: string
                          description: Where it differs from spec.model.
                        backboneWeights:
                          required:
                          - uri
                          type: object
                          description: For a lone head on another backbone.
                          properties:
                            uri:
                              maxLength: 1024
                              minLength: 1
                              type: string
                              description: An s3://, models:/, runs:/, dvc:// or hf:// address, or a path from the manifest.
                            sha256:
                              pattern: ^[0-9a-fA-F]{64}$
                              type: string
                              description: SHA-256 that the file must have. Pin it in rollouts.
                            md5:
                              pattern: ^[0-9a-fA-F]{32}$
                              type: string
                              description: MD5 that the file must have.
                            versionId:
                              maxLength: 512
                              minLength: 1
                              type: string
                              description: The S3 object version to read.
                          x-kubernetes-preserve-unknown-fields: true
                        loraAlpha:
                          maximum: 1000000.0
                          type: number
                          minimum: 0
                          exclusiveMinimum: true
                          description: Where it differs from spec.model.
                        imageSize:
                          maximum: 1024
                          minimum: 14
                          type: integer
                          description: Where it differs from spec.model.
                        pooling:
                          enum:
                          - cls
                          - mean
                          - cls+mean
                          type: string
                          description: Where it differs from spec.model.
                        layers:
                          maximum: 8
                          minimum: 1
                          type: integer
                          description: Where it differs from spec.model.
                        normalize:
                          enum:
                          - none
                          - l2
                          type: string
                          description: Where it differs from spec.model.
                        hidden:
                          maxItems: 8
                          type: array
                          description: Where it differs from spec.model.
                          items:
                            maximum: 16384
                            minimum: 1
                            type: integer
                        activation:
                          enum:
                          - gelu
                          - relu
                          type: string
                          description: Where it differs from spec.model.
                        norm:
                          enum:
                          - none
                          - batch
                          - layer
                          type: string
                          description: Where it differs from spec.model.
                        temperature:
                          maximum: 100
                          minimum: 0.01
                          type: number
                          description: Divides its logits; by default the gate fits it.
                      x-kubernetes-preserve-unknown-fields: true
                  temperature:
                    maximum: 100
                    minimum: 0.01
                    type: number
                    description: The main checkpoint's; by default the gate fits it.
                  threshold:
                    type: number
                    minimum: 0
                    exclusiveMinimum: true
                    maximum: 1
                    exclusiveMaximum: true
                    description: 'A tile is cleared when every member''s probability of intact is at least this. Default:
                      0.5.'
                  targetRecall:
                    type: number
                    minimum: 0
                    exclusiveMinimum: true
                    maximum: 1
                    exclusiveMaximum: true
                    description: The report recommends the threshold that clears the most tiles at this defect recall.
                x-kubernetes-preserve-unknown-fields: true
              profile:
                enum:
                - quick
                - smoke
                - full
                type: string
                description: 'The lightest profile that a test may use. Default: "smoke".'
              gate:
                type: object
                description: The floors and the required checks.
                properties:
                  maxCritical:
                    minimum: 0
                    type: integer
                    description: 'More critical failures than this block the model. Default: 0.'
                  maxWarnings:
                    minimum: 0
                    type: integer
                    description: 'More warnings than this block the model. Default: 3.'
                  overrides:
                    maxProperties: 512
                    type: object
                    description: Limits and severities by check id; `defectgate checks` lists them.
                    additionalProperties:
                      type: object
                      properties:
                        min:
                          type: number
                          description: Replaces the check's lower limit.
                        max:
                          type: number
                          description: Replaces the check's upper limit.
                        limits:
                          type: object
                          description: Replaces the check's other limits, by name.
                          additionalProperties:
                            type: number
                        severity:
                          enum:
                          - fatal
                          - critical
                          - warning
                          - info
                          type: string
                          description: Replaces the severity of a check that is not fatal.
                      x-kubernetes-preserve-unknown-fields: true
                  sliceFloors:
                    maxItems: 128
                    type: array
                    description: Floors for single slices.
                    items:
                      required:
                      - column
                      - metric
                      - min
                      type: object
                      properties:
                        column:
                          maxLength: 512
                          minLength: 1
                          type: string
                          description: A slice column, such as site.
                        value:
                          maxLength: 512
                          minLength: 1
                          type: string
                          description: One of its values; by default every one.
                        metric:
                          maxLength: 512
                          minLength: 1
                          type: string
                          description: A metric, such as class_crack_recall or macro_f1.
                        min:
                          maximum: 1
                          minimum: 0
                          type: number
                          description: The least that the metric may be in that slice.
                      x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
              store:
                required:
                - uri
                type: object
                description: The store that holds the baseline, if not the chart's.
                properties:
                  uri:
                    maxLength: 1024
                    minLength: 1
                    type: string
                    description: An s3://, models:/, runs:/, dvc:// or hf:// address, or a path from the manifest.
                x-kubernetes-preserve-unknown-fields: true
              baseline:
                type: object
                description: The channel, and what may start or reset its history.
                properties:
                  channel:
                    maxLength: 512
                    minLength: 1
                    type: string
                    description: 'The line of history, named after its branch. Default: "main".'
                  mode:
                    enum:
                    - auto
                    - required
                    - none
                    type: string
                    description: 'With required, only the model that start names passes without a baseline; with auto, any
                      model. Default: "required".'
                  start:
                    pattern: ^[0-9a-fA-F]{64}$
                    type: string
                    description: The one model that may pass without a baseline, and start one.
                  promote:
                    type: boolean
                    description: 'Whether a pass becomes the baseline. Default: true.'
                  pin:
                    pattern: ^[0-9a-fA-F]{64}$
                    type: string
                    description: Makes this checkpoint, or an earlier baseline, the anchor.
                  accept:
                    required:
                    - sha256
                    - reason
                    type: object
                    description: Lets one intended change through and resets the anchor.
                    properties:
                      sha256:
                        pattern: ^[0-9a-fA-F]{64}$
                        type: string
                        description: The digest of the one model that may differ from the baseline.
                      reason:
                        maxLength: 512
                        minLength: 1
                        type: string
                        description: Why the change is intended; kept in the audit trail.
                      only:
                        type: string
                        enum:
                        - drift
                        description: drift excuses the changed backbone alone, and the model is still compared with the baseline.
                    x-kubernetes-preserve-unknown-fields: true
                  healthy:
                    maxItems: 32
                    type: array
                    description: Retrains that you know to be good. They show how far healthy models differ.
                    items:
                      required:
                      - uri
                      type: object
                      properties:
                        uri:
                          maxLength: 1024
                          minLength: 1
                          type: string
                          description: An s3://, models:/, runs:/, dvc:// or hf:// address, or a path from the manifest.
                        sha256:
                          pattern: ^[0-9a-fA-F]{64}$
                          type: string
                          description: SHA-256 that the file must have. Pin it in rollouts.
                        md5:
                          pattern: ^[0-9a-fA-F]{32}$
                          type: string
                          description: MD5 that the file must have.
                        versionId:
                          maxLength: 512
                          minLength: 1
                          type: string
                          description: The S3 object version to read.
                        backbone:
                          maxLength: 63
                          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                          type: string
                          description: Where it differs from spec.model.
                        backboneWeights:
                          required:
                          - uri
                          type: object
                          description: For a lone head on another backbone.
                          properties:
                            uri:
                              maxLength: 1024
                              minLength: 1
                              type: string
                              description: An s3://, models:/, runs:/, dvc:// or hf:// address, or a path from the manifest.
                            sha256:
                              pattern: ^[0-9a-fA-F]{64}$
                              type: string
                              description: SHA-256 that the file must have. Pin it in rollouts.
                            md5:
                              pattern: ^[0-9a-fA-F]{32}$
                              type: string
                              description: MD5 that the file must have.
                            versionId:
                              maxLength: 512
                              minLength: 1
                              type: string
                              description: The S3 object version to read.
                          x-kubernetes-preserve-unknown-fields: true
                        loraAlpha:
                          maximum: 1000000.0
                          type: number
                          minimum: 0
                          exclusiveMinimum: true
                          description: Where it differs from spec.model.
                        imageSize:
                          maximum: 1024
                          minimum: 14
                          type: integer
                          description: Where it differs from spec.model.
                        pooling:
                          enum:
                          - cls
                          - mean
                          - cls+mean
                          type: string
                          description: Where it differs from spec.model.
                        layers:
                          maximum: 8
                          minimum: 1
                          type: integer
                          description: Where it differs from spec.model.
                        normalize:
                          enum:
                          - none
                          - l2
                          type: string
                          description: Where it differs from spec.model.
                        hidden:
                          maxItems: 8
                          type: array
                          description: Where it differs from spec.model.
                          items:
                            maximum: 16384
                            minimum: 1
                            type: integer
                        activation:
                          enum:
                          - gelu
                          - relu
                          type: string
                          description: Where it differs from spec.model.
                        norm:
                          enum:
                          - none
                          - batch
                          - layer
                          type: string
                          description: Where it differs from spec.model.
                      x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
              requires:
                maxItems: 16
                type: array
                description: Fields that every test must give.
                items:
                  enum:
                  - checkpoint.sha256
                  - served
                  - ensemble.members
                  - referenceOutputs
                  - analysis
                  type: string
              maxShards:
                maximum: 256
                minimum: 1
                type: integer
                description: The most that runner.shards may be.
              modelName:
                maxLength: 63
                pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                type: string
                description: The tests' spec.modelName.
              otherModels:
                maxItems: 256
                type: array
                description: Models that may be tested in this namespace with no policy of their own.
                items:
                  maxLength: 63
                  pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                  type: string
            x-kubernetes-preserve-unknown-fields: true
