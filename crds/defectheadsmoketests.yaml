# Generated from the models in defectgate_api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: defectheadsmoketests.defectgate.io
spec:
  group: defectgate.io
  scope: Namespaced
  names:
    kind: DefectHeadSmokeTest
    plural: defectheadsmoketests
    singular: defectheadsmoketest
    shortNames:
    - dhst
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: Reason
      type: string
      jsonPath: .status.reason
      priority: 0
    - name: Fatal
      type: integer
      jsonPath: .status.failures.fatal
      priority: 0
    - name: Critical
      type: integer
      jsonPath: .status.failures.critical
      priority: 0
    - name: Warnings
      type: integer
      jsonPath: .status.failures.warning
      priority: 0
    - name: Macro-F1
      type: number
      jsonPath: .status.metrics.macro_f1
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Checkpoint
      type: string
      jsonPath: .spec.checkpoint.uri
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Judges one defect-detection checkpoint.
        required:
        - spec
        properties:
          spec:
            required:
            - checkpoint
            type: object
            description: The checkpoint, what it must be, and what blocks it.
            properties:
              credentialsSecret:
                maxLength: 253
                pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                type: string
                description: A Secret in this namespace with the S3 settings.
              runner:
                type: object
                description: How the Job runs.
                properties:
                  gpus:
                    maximum: 8
                    minimum: 0
                    type: integer
                    description: 'GPUs that the Job requests; 0 runs on the CPU. Default: 1.'
                  shards:
                    maximum: 256
                    minimum: 1
                    type: integer
                    description: Pods that embed the dataset in parts, before one pod judges.
                  template:
                    maxLength: 63
                    pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                    type: string
                    description: 'The administrator''s pod settings to run with. Default: "default".'
                  resources:
                    type: object
                    description: Replaces the template's processor and memory amounts.
                    properties:
                      requests:
                        type: object
                        description: What the pod reserves.
                        properties:
                          cpu:
                            maxLength: 16
                            pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGT]|[KMGT]i)?$
                            type: string
                            description: 'Processor cores, as text: "2" or "500m".'
                          memory:
                            maxLength: 16
                            pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGT]|[KMGT]i)?$
                            type: string
                            description: Memory, such as 4Gi.
                        x-kubernetes-preserve-unknown-fields: true
                      limits:
                        type: object
                        description: What the pod may use at most.
                        properties:
                          cpu:
                            maxLength: 16
                            pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGT]|[KMGT]i)?$
                            type: string
                            description: 'Processor cores, as text: "2" or "500m".'
                          memory:
                            maxLength: 16
                            pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGT]|[KMGT]i)?$
                            type: string
                            description: Memory, such as 4Gi.
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                  retries:
                    maximum: 10
                    minimum: 0
                    type: integer
                    description: 'Further attempts after an infrastructure fault. Default: 3.'
                  queueTimeoutSeconds:
                    maximum: 604800
                    minimum: 1
                    type: integer
                    description: 'How long an attempt may wait for a run slot or for its queue. Default: 21600.'
                  startTimeoutSeconds:
                    maximum: 86400
                    minimum: 1
                    type: integer
                    description: 'How long an attempt may then wait for a node, its image and its Secret. Default: 900.'
                  runTimeoutSeconds:
                    maximum: 86400
                    minimum: 1
                    type: integer
                    description: 'How long the runner may run. Default: 1800.'
                x-kubernetes-preserve-unknown-fields: true
              schedule:
                maxLength: 128
                pattern: ^(@(hourly|daily|weekly|monthly|yearly)|(\S+ +){4}\S+)$
                type: string
                description: 'Runs the test again at these times: five cron fields.'
              timeZone:
                maxLength: 64
                type: string
                description: 'The schedule''s IANA time zone, such as Europe/Oslo. Default: "UTC".'
              onlyIfChanged:
                type: boolean
                description: 'Skips a scheduled run while the uri still leads to the checkpoint that was last judged. Default:
                  false.'
              suspend:
                type: boolean
                description: 'Stops the current run and starts no other. Default: false.'
              notify:
                maxItems: 10
                type: array
                description: The administrator's receivers that hear of verdicts.
                items:
                  maxLength: 63
                  pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                  type: string
              logToMlflow:
                type: boolean
                description: Unless this is false, a checkpoint from MLflow gets its verdict and report logged there.
              modelName:
                maxLength: 63
                pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                type: string
                description: 'History and metrics are keyed by this name. Default: "defect-head".'
              checkpoint:
                required:
                - uri
                type: object
                description: The checkpoint to judge.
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
              model:
                type: object
                description: What the checkpoint must be.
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
                description: The export or endpoint that must score as the checkpoint.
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
                description: Labelled images; absent means the synthetic set.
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
                description: A CSV file of the trainer's own outputs on known images, which the gate must reproduce.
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
                description: A tile and frame table that your pipeline wrote.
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
                description: Further members, calibration and the review rule.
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
                description: 'quick tries no other light or scale; full scores every image. Default: "smoke".'
              gate:
                type: object
                description: What blocks the model.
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
                description: Where reports, history, baselines and embeddings are kept.
                properties:
                  uri:
                    maxLength: 1024
                    minLength: 1
                    type: string
                    description: An s3://, models:/, runs:/, dvc:// or hf:// address, or a path from the manifest.
                x-kubernetes-preserve-unknown-fields: true
              baseline:
                type: object
                description: What the model is compared with.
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
              source:
                type: object
                description: Where the checkpoint came from.
                properties:
                  repository:
                    maxLength: 512
                    minLength: 1
                    type: string
                    description: The repository that produced the checkpoint.
                  commit:
                    maxLength: 512
                    minLength: 1
                    type: string
                    description: The commit that produced it.
                  branch:
                    maxLength: 512
                    minLength: 1
                    type: string
                    description: Its branch. Only the channel's own branch moves the baseline.
                  pipelineId:
                    maxLength: 512
                    minLength: 1
                    type: string
                    description: The run of the pipeline that produced it.
                  url:
                    maxLength: 512
                    minLength: 1
                    type: string
                    description: A link to the pipeline or pull request.
                x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            description: The verdict, or how far the run has come.
            properties:
              gateResult:
                enum:
                - PASS
                - FAIL
                - ERROR
                type: string
                description: PASS, FAIL, or ERROR when it could not be judged.
              failures:
                type: object
                description: Failed checks by severity.
                properties:
                  fatal:
                    type: integer
                    description: Failed checks that end the run.
                  critical:
                    type: integer
                    description: Failed checks that count against maxCritical.
                  warning:
                    type: integer
                    description: Failed checks that count against maxWarnings.
                  info:
                    type: integer
                    description: Failed checks that never block.
              failedAssertions:
                type: array
                description: The gravest causes; the report also has their symptoms.
                items:
                  required:
                  - id
                  - severity
                  - detail
                  type: object
                  properties:
                    id:
                      type: string
                      description: The check's id.
                    severity:
                      enum:
                      - fatal
                      - critical
                      - warning
                      - info
                      type: string
                      description: How much the finding counts.
                    detail:
                      type: string
                      description: What was measured, and the limit.
                    remediation:
                      type: string
                      description: Likely causes and what to do.
              metrics:
                type: object
                description: The headline metrics; the report has them all.
                additionalProperties:
                  type: number
              slices:
                type: array
                description: The worst slices, worst first; the report has them all.
                items:
                  required:
                  - column
                  - value
                  - tiles
                  type: object
                  properties:
                    column:
                      type: string
                      description: The slice column, such as site.
                    value:
                      type: string
                      description: Its value in this slice.
                    tiles:
                      type: integer
                      description: Those that were scored.
                    metrics:
                      type: object
                      description: The mean F1 and AP, and the metrics of the worst classes.
                      additionalProperties:
                        type: number
                    baselineMetrics:
                      type: object
                      description: The baseline's, on the same tiles.
                      additionalProperties:
                        type: number
                    drop:
                      type: object
                      description: The largest relative drop that is clearly more than noise, if any.
                      additionalProperties:
                        type: number
              fieldDrift:
                type: array
                description: The unlabelled survey, and then its furthest slices.
                items:
                  required:
                  - column
                  - value
                  - drifted
                  type: object
                  properties:
                    column:
                      type: string
                      description: The slice column; empty for the whole survey.
                    value:
                      type: string
                      description: Its value in this slice.
                    drifted:
                      type: boolean
                      description: Whether the check field_drift found it beyond a limit and beyond noise.
                    distance:
                      type: number
                      description: 1 if it is as near to the validated tiles as they are.
                    flagRates:
                      type: object
                      description: The share that is flagged, for the most changed classes.
                      additionalProperties:
                        type: number
                    validatedFlagRates:
                      type: object
                      description: The same share of the validated tiles.
                      additionalProperties:
                        type: number
              checkpointSha256:
                type: string
                description: SHA-256 of the file that was judged.
              modelSha256:
                type: string
                description: 'Digest of the whole model: its head, backbone, ensemble members and model section.'
              checkpointVersion:
                type: string
                description: What a movable name resolved to.
              conventions:
                enum:
                - proven
                - baseline
                - declared
                type: string
                description: proven by this checkpoint's reference outputs, by a baseline's, or only declared.
              readBeside:
                type: boolean
                description: True if a file beside the checkpoint, which no digest pins, stated settings.
              servedSha256:
                type: string
                description: SHA-256 of the export that was compared with it.
              servedEndpoint:
                type: string
                description: The endpoint, model and version that were compared with it.
              policy:
                required:
                - sha256
                - profile
                - maxCritical
                - maxWarnings
                - overrides
                type: object
                description: The policy that the verdict was reached under.
                properties:
                  sha256:
                    type: string
                    description: Digest of the spec fields that decide the verdict.
                  profile:
                    enum:
                    - quick
                    - smoke
                    - full
                    type: string
                    description: The profile that ran.
                  maxCritical:
                    type: integer
                    description: Critical failures that were tolerated.
                  maxWarnings:
                    type: integer
                    description: Warnings that were tolerated.
                  overrides:
                    type: integer
                    description: Checks whose limits or severity the spec replaced.
                  held:
                    type: boolean
                    description: True if the runner confirmed that they loosen no policy.
              device:
                type: string
                description: Where the model ran.
              reportUri:
                type: string
                description: The full report in the store.
              storeError:
                type: string
                description: Why the store did not take this run's report, if it did not.
              mlflowError:
                type: string
                description: Why MLflow did not take it, if the checkpoint is from there.
              observedGeneration:
                type: integer
                description: The generation of the spec that this status describes.
              phase:
                enum:
                - Pending
                - Running
                - Passed
                - Failed
                - Error
                type: string
                description: Failed means that the model is bad; Error, that it was not judged.
              reason:
                type: string
                description: One CamelCase word for why the test is in this phase.
              message:
                type: string
                description: The cause and, where there is one, the fix.
              conditions:
                type: array
                description: Ready is True only when this generation passed.
                items:
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                  properties:
                    type:
                      type: string
                      description: Ready, Reconciling, Stalled or Finished.
                    status:
                      enum:
                      - 'True'
                      - 'False'
                      type: string
                      description: Whether the condition holds.
                    reason:
                      type: string
                      description: The status's reason.
                    message:
                      type: string
                      description: The status's message.
                    observedGeneration:
                      type: integer
                      description: The generation of the spec that this describes.
                    lastTransitionTime:
                      format: date-time
                      type: string
                      description: When the condition last changed between True and False.
              gateScore:
                type: integer
                description: 0 lets the model through; 1 blocks it.
              startTime:
                format: date-time
                type: string
                description: When the run that gives the verdict was requested.
              completionTime:
                format: date-time
                type: string
                description: When it ended.
              nextScheduleTime:
                format: date-time
                type: string
                description: When the next scheduled run is due.
              lastUnchangedTime:
                format: date-time
                type: string
                description: When onlyIfChanged last found no change.
              ledger:
                type: string
                description: The DefectHeadLedger that keeps this model's verdicts.
              policySha256:
                type: string
                description: Digest of the policy that this spec asks for, the chart's defaults included.
              ownerPolicySha256:
                type: string
                description: Digest of the owner's and the cluster's policy for this test, if any is written.
              run:
                required:
                - id
                - number
                - trigger
                type: object
                description: The latest run.
                properties:
                  id:
                    type: string
                    description: Names the run in the store and the ledger.
                  number:
                    type: integer
                    description: Counts this resource's runs from 1.
                  trigger:
                    enum:
                    - release
                    - branch
                    - schedule
                    type: string
                    description: release, branch or schedule.
                  rerun:
                    type: string
                    description: The last value of the rerun annotation that was acted on.
                  lookOnly:
                    type: boolean
                    description: True for a run that only checks whether the checkpoint has changed.
                  recheck:
                    type: boolean
                    description: True for a run that follows a pass whose policy has changed.
                  requeued:
                    type: boolean
                    description: True if an attempt was stopped for starting without a slot.
                  attempt:
                    required:
                    - queuedAt
                    type: object
                    description: The attempt in progress; absent when the run is over.
                    properties:
                      number:
                        type: integer
                        description: Counts from 1 within a run.
                      queuedAt:
                        format: date-time
                        type: string
                        description: When it began, or will begin, to wait for a run slot.
                      admittedAt:
                        format: date-time
                        type: string
                        description: When it got its slot.
                      slot:
                        enum:
                        - Released
                        - Wanted
                        type: string
                        description: Released while its pod cannot start; Wanted once it can, until it has a slot again.
                      shardSlots:
                        type: object
                        description: Present until the shards are done and one pod judges.
                        properties:
                          held:
                            type: integer
                            description: Run slots that the shards hold.
                          wanted:
                            type: integer
                            description: Run slots that they could use.
                          idleSince:
                            format: date-time
                            type: string
                            description: Since when no shard has been at work.
                      podShape:
                        type: string
                        description: Digest of the spec fields that decide whether its pod can start.
                      jobName:
                        type: string
                        description: Its Job.
                      jobUid:
                        type: string
                        description: Set once the Job is known to exist.
                      startedAt:
                        format: date-time
                        type: string
                        description: When the runner's container started.
                  shards:
                    required:
                    - total
                    type: object
                    description: How far the shards are, if the run has any.
                    properties:
                      total:
                        type: integer
                        description: Shards that the dataset is divided into.
                      done:
                        type: integer
                        description: Those that have stored their part.
                      running:
                        type: integer
                        description: Those that are at work.
                      startedAt:
                        format: date-time
                        type: string
                        description: When the first of them started.
                      error:
                        required:
                        - reason
                        - detail
                        - remediation
                        type: object
                        description: What stopped them, which the judging pod then reports.
                        properties:
                          reason:
                            type: string
                            description: A CamelCase word for the cause, such as AccessDenied.
                          detail:
                            type: string
                            description: What went wrong.
                          remediation:
                            type: string
                            description: What to do about it.
                          retryable:
                            type: boolean
                            description: Whether the same run may succeed later with nothing changed.
                  attempts:
                    type: integer
                    description: Attempts that have ended.
                  lastJobName:
                    type: string
                    description: The run's latest Job, for its log.
              unpinnedInputs:
                type: array
                description: Spec fields whose content no digest pins. While there are any, no earlier pass is reused.
                items:
                  type: string
              ledgerError:
                type: string
                description: Why the ledger lacks verdicts, if it does. Until it has them, no earlier pass is reused.
              unrecorded:
                type: array
                description: Verdicts under this test's name that the ledger lacks.
                items:
                  required:
                  - ledger
                  - entry
                  type: object
                  description: All that a finished run adds to its ledger.
                  properties:
                    ledger:
                      required:
                      - modelName
                      - channel
                      type: object
                      description: The model and the channel.
                      properties:
                        modelName:
                          type: string
                          description: The tests' spec.modelName.
                        channel:
                          type: string
                          description: The tests' spec.baseline.channel.
                        waivers:
                          maxItems: 20
                          type: array
                          description: Checkpoints that may roll out without a pass.
                          items:
                            required:
                            - sha256
                            - reason
                            - expires
                            type: object
                            properties:
                              sha256:
                                pattern: ^[0-9a-fA-F]{64}$
                                type: string
                                description: The checkpoint that may be released without a pass, or a test's modelSha256.
                              otherWeights:
                                maxItems: 64
                                type: array
                                description: The backbone weights and ensemble members that the checkpoint may go with.
                                items:
                                  pattern: ^[0-9a-fA-F]{64}$
                                  type: string
                              reason:
                                maxLength: 512
                                minLength: 1
                                type: string
                                description: Why, and who decided; shown in the waiter's log.
                              expires:
                                format: date-time
                                type: string
                                description: When the waiver ends, such as 2030-03-01T18:00:00Z.
                    entry:
                      required:
                      - runId
                      - test
                      - trigger
                      - reason
                      - time
                      type: object
                      description: The verdict.
                      properties:
                        gateResult:
                          enum:
                          - PASS
                          - FAIL
                          - ERROR
                          type: string
                          description: PASS, FAIL, or ERROR when it could not be judged.
                        failures:
                          type: object
                          description: Failed checks by severity.
                          properties:
                            fatal:
                              type: integer
                              description: Failed checks that end the run.
                            critical:
                              type: integer
                              description: Failed checks that count against maxCritical.
                            warning:
                              type: integer
                              description: Failed checks that count against maxWarnings.
                            info:
                              type: integer
                              description: Failed checks that never block.
                        failedAssertions:
                          type: array
                          description: The gravest causes; the report also has their symptoms.
                          items:
                            required:
                            - id
                            - severity
                            - detail
                            type: object
                            properties:
                              id:
                                type: string
                                description: The check's id.
                              severity:
                                enum:
                                - fatal
                                - critical
                                - warning
                                - info
                                type: string
                                description: How much the finding counts.
                              detail:
                                type: string
                                description: What was measured, and the limit.
                              remediation:
                                type: string
                                description: Likely causes and what to do.
                        metrics:
                          type: object
                          description: The headline metrics; the report has them all.
                          additionalProperties:
                            type: number
                        slices:
                          type: array
                          description: The worst slices, worst first; the report has them all.
                          items:
                            required:
                            - column
                            - value
                            - tiles
                            type: object
                            properties:
                              column:
                                type: string
                                description: The slice column, such as site.
                              value:
                                type: string
                                description: Its value in this slice.
                              tiles:
                                type: integer
                                description: Those that were scored.
                              metrics:
                                type: object
                                description: The mean F1 and AP, and the metrics of the worst classes.
                                additionalProperties:
                                  type: number
                              baselineMetrics:
                                type: object
                                description: The baseline's, on the same tiles.
                                additionalProperties:
                                  type: number
                              drop:
                                type: object
                                description: The largest relative drop that is clearly more than noise, if any.
                                additionalProperties:
                                  type: number
                        fieldDrift:
                          type: array
                          description: The unlabelled survey, and then its furthest slices.
                          items:
                            required:
                            - column
                            - value
                            - drifted
                            type: object
                            properties:
                              column:
                                type: string
                                description: The slice column; empty for the whole survey.
                              value:
                                type: string
                                description: Its value in this slice.
                              drifted:
                                type: boolean
                                description: Whether the check field_drift found it beyond a limit and beyond noise.
                              distance:
                                type: number
                                description: 1 if it is as near to the validated tiles as they are.
                              flagRates:
                                type: object
                                description: The share that is flagged, for the most changed classes.
                                additionalProperties:
                                  type: number
                              validatedFlagRates:
                                type: object
                                description: The same share of the validated tiles.
                                additionalProperties:
                                  type: number
                        checkpointSha256:
                          type: string
                          description: SHA-256 of the file that was judged.
                        modelSha256:
                          type: string
                          description: 'Digest of the whole model: its head, backbone, ensemble members and model section.'
                        checkpointVersion:
                          type: string
                          description: What a movable name resolved to.
                        conventions:
                          enum:
                          - proven
                          - baseline
                          - declared
                          type: string
                          description: proven by this checkpoint's reference outputs, by a baseline's, or only declared.
                        readBeside:
                          type: boolean
                          description: True if a file beside the checkpoint, which no digest pins, stated settings.
                        servedSha256:
                          type: string
                          description: SHA-256 of the export that was compared with it.
                        servedEndpoint:
                          type: string
                          description: The endpoint, model and version that were compared with it.
                        policy:
                          required:
                          - sha256
                          - profile
                          - maxCritical
                          - maxWarnings
                          - overrides
                          type: object
                          description: The policy that the verdict was reached under.
                          properties:
                            sha256:
                              type: string
                              description: Digest of the spec fields that decide the verdict.
                            profile:
                              enum:
                              - quick
                              - smoke
                              - full
                              type: string
                              description: The profile that ran.
                            maxCritical:
                              type: integer
                              description: Critical failures that were tolerated.
                            maxWarnings:
                              type: integer
                              description: Warnings that were tolerated.
                            overrides:
                              type: integer
                              description: Checks whose limits or severity the spec replaced.
                            held:
                              type: boolean
                              description: True if the runner confirmed that they loosen no policy.
                        device:
                          type: string
                          description: Where the model ran.
                        reportUri:
                          type: string
                          description: The full report in the store.
                        storeError:
                          type: string
                          description: Why the store did not take this run's report, if it did not.
                        mlflowError:
                          type: string
                          description: Why MLflow did not take it, if the checkpoint is from there.
                        runId:
                          type: string
                          description: The run.
                        test:
                          type: string
                          description: The DefectHeadSmokeTest that asked for it.
                        trigger:
                          enum:
                          - release
                          - branch
                          - schedule
                          type: string
                          description: release, branch or schedule.
                        reason:
                          type: string
                          description: The reason that the test's status gave.
                        time:
                          format: date-time
                          type: string
                          description: When the run ended.
                        commit:
                          type: string
                          description: The test's spec.source.commit.
                        checkpointAddress:
                          type: string
                          description: Digest of the test's checkpoint uri and versionId.
                        recheck:
                          type: boolean
                          description: True if it judged a passed test again under a changed policy.
                        ownerPolicySha256:
                          type: string
                          description: Digest of the owner's and the cluster's policy that the run was held to, if any is
                            written.
                        queueSeconds:
                          type: number
                          description: From the request to the start of the last runner.
                        runSeconds:
                          type: number
                          description: How long the last runner ran.
                        baselineMetrics:
                          type: object
                          description: The baseline's values of the same metrics.
                          additionalProperties:
                            type: number
                        anchorMetrics:
                          type: object
                          description: The anchor's values of the same metrics.
                          additionalProperties:
                            type: number
                        watchedChecks:
                          type: object
                          description: Whether each check that has an alert of its own failed.
                          additionalProperties:
                            type: boolean
                    notices:
                      type: array
                      description: The notices that are queued with it.
                      items:
                        required:
                        - receiver
                        - runId
                        - time
                        - topic
                        - gist
                        - state
                        - updatedAt
                        type: object
                        properties:
                          receiver:
                            type: string
                            description: The name in spec.notify.
                          runId:
                            type: string
                            description: The run that it is about.
                          time:
                            format: date-time
                            type: string
                            description: When that run ended.
                          topic:
                            type: string
                            description: Digest of what it is about. A later notice of a topic supersedes an earlier one.
                          gist:
                            type: string
                            description: Digest of what it says. A topic's gist is not sent twice in a row.
                          state:
                            enum:
                            - Pending
                            - Sent
                            - NotRouted
                            - Failed
                            type: string
                            description: How far it has come.
                          attempts:
                            type: integer
                            description: Attempts to deliver it.
                          updatedAt:
                            format: date-time
                            type: string
                            description: When it was queued or last attempted.
                          retryAt:
                            format: date-time
                            type: string
                            description: When the next attempt is due.
                          problem:
                            type: string
                            description: Why it was refused, or why the last attempt failed.
                          news:
                            required:
                            - runId
                            - time
                            - origin
                            - modelName
                            - channel
                            - trigger
                            - result
                            - reason
                            - summary
                            - action
                            - branch
                            - checkpointUri
                            type: object
                            description: What it says; kept only while it is Pending.
                            properties:
                              runId:
                                type: string
                                description: The run.
                              time:
                                format: date-time
                                type: string
                                description: When it ended.
                              origin:
                                type: string
                                description: CLUSTER/NAMESPACE, or the repository for a run in CI.
                              modelName:
                                type: string
                                description: The test's spec.modelName.
                              channel:
                                type: string
                                description: The test's spec.baseline.channel.
                              trigger:
                                enum:
                                - release
                                - branch
                                - schedule
                                type: string
                                description: release, branch or schedule.
                              result:
                                enum:
                                - PASS
                                - FAIL
                                - ERROR
                                type: string
                                description: PASS, FAIL or ERROR.
                              reason:
                                type: string
                                description: One CamelCase word for the outcome.
                              summary:
                                type: string
                                description: The outcome in one sentence.
                              action:
                                type: string
                                description: What to do now.
                              repository:
                                type: string
                                description: The repository's path, such as acme/vision.
                              branch:
                                type: string
                                description: The source's branch, or else the channel.
                              commit:
                                type: string
                                description: The source's commit.
                              pipelineId:
                                type: string
                                description: The pipeline's run, or else the test's NAMESPACE/NAME.
                              checkpointUri:
                                type: string
                                description: Where the checkpoint was read from.
                              checkpointSha256:
                                type: string
                                description: Its digest, if it was read or pinned.
                              modelSha256:
                                type: string
                                description: The digest of the whole model, if it was loaded.
                              policySha256:
                                type: string
                                description: The policy that it was judged under.
                              failures:
                                type: object
                                description: Failed checks by severity.
                                properties:
                                  fatal:
                                    type: integer
                                    description: Failed checks that end the run.
                                  critical:
                                    type: integer
                                    description: Failed checks that count against maxCritical.
                                  warning:
                                    type: integer
                                    description: Failed checks that count against maxWarnings.
                                  info:
                                    type: integer
                                    description: Failed checks that never block.
                              findings:
                                type: array
                                description: The gravest findings.
                                items:
                                  required:
                                  - id
                                  - severity
                                  - detail
                                  type: object
                                  properties:
                                    id:
                                      type: string
                                      description: The check's id.
                                    severity:
                                      enum:
                                      - fatal
                                      - critical
                                      - warning
                                      - info
                                      type: string
                                      description: How much the finding counts.
                                    detail:
                                      type: string
                                      description: What was measured, and the limit.
                                    remediation:
                                      type: string
                                      description: Likely causes and what to do.
                              reportUri:
                                type: string
                                description: The full report in the store.
                              link:
                                type: string
                                description: A page about the run.
            default:
              observedGeneration: -1
