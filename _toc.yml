# Pages are named from book/. Each model's page joins its chapter's when the site is built.
format: jb-book
root: index
parts:
  - caption: Foundations
    chapters:
      - file: foundations/ideas
      - file: chapters/participant
      - file: chapters/what_is_perplexity
      - file: chapters/explorer
      - file: foundations/playground
      - file: foundations/corpora
      - file: foundations/field
  - caption: "RQ1: Being surprised"
    chapters:
      - file: rq1/perplexity
      - file: rq1/identification
      - file: chapters/rq1_models
  - caption: "RQ2: Solving analogies"
    chapters:
      - file: rq2/perplexity
      - file: rq2/choice
      - file: chapters/rq2_models
        sections:
          - file: chapters/methods/rarity
          - file: chapters/methods/convention
  - caption: Chain of thought
    chapters:
      - file: cot/theory
      - file: cot/paraphrase
      - file: chapters/cot_models
      - file: chapters/beyond/thinking
  - caption: Beyond the two papers
    chapters:
      - file: beyond/plan
      - file: chapters/beyond/novelty
        sections:
          - file: chapters/methods/novelty
      - file: chapters/beyond/context
      - file: chapters/beyond/probe
      - file: chapters/beyond/meaning
      - file: chapters/beyond/wording
      - file: chapters/beyond/association
      - file: chapters/beyond/rationale
      - file: chapters/beyond/writing
  - caption: What holds up
    chapters:
      - file: chapters/audit
        sections:
          - file: chapters/methods/reproduction
          - file: chapters/methods/accidents
      - file: chapters/open_questions
        sections:
          - file: chapters/methods/open_questions
      - file: chapters/conclusion
        sections:
          - file: chapters/methods/pooled
  - caption: Your own question
    chapters:
      - file: manual/tutorial
      - file: manual/checking
        sections:
          - file: chapters/methods/checks
      - file: contrast
      - file: choice
      - file: completion
  - caption: Course
    chapters:
      - file: course/syllabus
        sections:
          - file: chapters/course/unit1
          - file: chapters/course/unit2
          - file: chapters/course/unit3
          - file: chapters/course/unit4
          - file: chapters/course/unit5
          - file: chapters/course/unit6
          - file: chapters/course/unit7
      - file: course/project
  - caption: Manual
    chapters:
      - file: manual/commands
      - file: manual/notebooks
      - file: manual/chapters
      - file: manual/own-chapter
      - file: manual/files
        sections:
          - file: manual/designs
          - file: manual/people
          - file: manual/prompts
          - file: manual/rationales
      - file: manual/models
        sections:
          - file: manual/servers
          - file: manual/cluster
          - file: manual/speed
      - file: manual/python
        sections:
          - file: manual/python-methods
          - file: manual/python-display
      - file: manual/storage
      - file: manual/publishing
      - file: glossary
      - file: bibliography
