$schema: https://json-schema.org/draft/2020-12/schema
description: The keys of --config and --configfile. Each experiment's class checks its settings.
type: object
additionalProperties: false
properties:
  preset:
    description: The size of the study.
    enum: &presets [smoke, default, full]
    default: default
  seed:
    description: Seeds every design and replicate.
    type: integer
    minimum: 0
    default: 0
  claims:
    description: Check only these claims, given as a list or with commas.
    type: [string, array]
    items: {type: string}
    default: []
  only:
    description: Run only these scenarios, given as a list or with commas.
    type: [string, array]
    items: {type: string}
    default: []
  replicates:
    description: Replaces the number of replicates of every scenario that draws any.
    type: [integer, "null"]
    minimum: 1
    maximum: 1000000000000000
    default: null
  chunk:
    description: The most tiles in one job. It changes no result.
    type: integer
    minimum: 1
    default: 100
  notebooks:
    description: Whether a whole study executes the notebooks. The command line leaves "false" as text.
    enum: [true, false, "true", "false"]
    default: true
  models:
    description: Your own regression models, by name.
    type: object
    propertyNames: &name {type: string, pattern: '^\w[\w.-]*$'}
    additionalProperties: {type: object}
    default: {}
  scenarios:
    description: New scenarios, and changes to shipped ones, by name. With null, one is left out.
    type: object
    propertyNames: *name
    additionalProperties:
      type: [object, "null"]
      additionalProperties: false
      properties:
        <<: &keys
          description: {}
          experiment: {}
          claims: {}
          settings: {type: object}
          sweep: {}
          replicates: {}
          tile: {}
        presets:
          type: object
          propertyNames: {enum: *presets}
          additionalProperties:
            type: object
            additionalProperties: false
            properties: *keys
    default: {}
